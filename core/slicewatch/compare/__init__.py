"""Choosing among candidates: drawing them side by side, judging pairs, and ranking them."""
