"""Internal. From two runs to cells and a verdict."""
