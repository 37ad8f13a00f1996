"""Internal. Signed, chained records of releases, and their evidence."""
