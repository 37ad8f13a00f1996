"""Internal. Runs and releases for the terminal and as files."""
