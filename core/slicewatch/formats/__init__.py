"""Turns, usage, endings and spans, as providers, SDKs and tracers write them."""
