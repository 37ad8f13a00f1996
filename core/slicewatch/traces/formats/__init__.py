"""Internal. One reader for each format in which traces arrive."""
