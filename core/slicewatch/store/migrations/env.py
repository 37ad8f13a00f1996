"""Run by Alembic, inside the one transaction that `upgrade.py` opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
