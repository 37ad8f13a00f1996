"""Suites as files and in the store: reading, editing, importing and exporting them."""
