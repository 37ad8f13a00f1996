"""Internal. Pure, deterministic statistics on arrays."""
