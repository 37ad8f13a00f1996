"""Internal. The replay layer: recent traces against the candidate."""
