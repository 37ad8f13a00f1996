"""Internal. The HTTP API. Its routes and their JSON are public; this package is not."""
