"""Edits to a suite since its pin, the decision without them, and their acceptance."""
