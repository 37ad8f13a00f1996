"""From scores to cells and a verdict. It is pure: it reads no store and words nothing."""
