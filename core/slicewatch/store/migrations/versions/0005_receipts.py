"""Receipts and the audit log."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, link, required

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "receipt",
        required("number", sa.Integer, primary_key=True),
        link("release", "release.id", index=True),
        required("anchor", TEXT),
        sa.Column("timestamp", sa.LargeBinary),
        required("unscored", sa.JSON),
        required("envelope", TEXT),
    )
    op.create_table(
        "event",
        required("number", sa.Integer, primary_key=True),
        required("action", TEXT),
        sa.Column("suite", TEXT),
        required("sha", TEXT),
        required("body", TEXT),
    )
