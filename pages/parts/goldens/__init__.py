"""The parts of the Goldens page."""
