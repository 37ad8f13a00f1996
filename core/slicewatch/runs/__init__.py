"""Internal. Runs: planning, sampling, scoring, resuming and reading back."""
