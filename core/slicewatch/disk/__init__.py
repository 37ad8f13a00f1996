"""Users' files: bytes, text, tables, their hashes, and the folder for keys."""
