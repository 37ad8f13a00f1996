"""Doing long work: jobs, and planning, sampling and scoring a run."""
