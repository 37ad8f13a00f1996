"""The views of Settings."""
