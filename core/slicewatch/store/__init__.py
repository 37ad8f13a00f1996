"""Internal. The SQLite store: its schema, migrations and every query."""
