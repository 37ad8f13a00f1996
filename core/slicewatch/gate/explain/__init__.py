"""Internal. Shares a release's drop among the inputs that moved."""
