"""Runs' task scores by case."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import link, required

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "case_scores",
        link("run", "run.id", primary_key=True),
        link("cases", "version.sha"),
        required("packed", sa.LargeBinary),
    )
