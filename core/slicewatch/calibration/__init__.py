"""Internal. Audit sets, labels, agreement, and whether a judge is trusted."""
