"""Comparisons, and a judge's preferences in them."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "comparison",
        required("id", TEXT, primary_key=True),
        link("suite", "suite.name", index=True),
        required("created_at", WHEN),
        required("document", sa.JSON),
        sa.Column("ranking", sa.JSON),
    )
    op.create_table(
        "preference",
        link("comparison", "comparison.id", primary_key=True),
        required("case_id", TEXT, primary_key=True),
        required("a", sa.Integer, primary_key=True),
        required("b", sa.Integer, primary_key=True),
        required("orders", TEXT),
        required("longer_by", sa.Integer),
        required("is_trivial", sa.Boolean),
        required("reason", TEXT),
    )
