"""Internal. Alembic migrations."""
