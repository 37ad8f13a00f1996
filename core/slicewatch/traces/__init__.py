"""Production traffic: importing it, its coverage, and the cases and incidents that come of it."""
