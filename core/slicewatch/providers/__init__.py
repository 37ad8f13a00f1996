"""Talking to model providers: wire formats, failures, retries and rate limits."""
