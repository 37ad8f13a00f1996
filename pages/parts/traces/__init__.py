"""The views of the Traces page."""
