"""Plumbing that knows nothing of Slicewatch. It imports no other package."""
