"""From failures to a better golden set. Nothing here decides a verdict."""
