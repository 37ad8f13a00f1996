"""Internal. The one reader and writer for every kind of table."""
