"""Accepted edits to suites."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "acceptance",
        required("id", sa.Integer, primary_key=True),
        link("suite", "suite.name", index=True),
        sa.Column("baseline_run", TEXT, sa.ForeignKey("run.id")),
        required("name", TEXT),
        required("reason", TEXT),
        required("created_at", WHEN),
        required("edits", sa.JSON),
    )
