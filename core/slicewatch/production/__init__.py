"""Internal. Traces, and how the golden set covers them."""
