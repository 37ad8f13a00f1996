"""Signing a release, bundling its evidence, and verifying or reproducing it."""
