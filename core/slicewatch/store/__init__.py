"""The database: schema, migrations and queries. No other package speaks SQL."""
