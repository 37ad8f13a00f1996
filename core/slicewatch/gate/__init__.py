"""Baselines, and a release from its first call to its record, review and explanation."""
