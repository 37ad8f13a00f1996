"""Schedules, channels, deliveries, tokens, and spans that wait for their trace."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "schedule",
        required("name", TEXT, primary_key=True),
        *(required(name, TEXT) for name in ("kind", "subject", "cron")),
        required("options", sa.JSON),
        required("enabled", sa.Boolean),
        required("next_at", WHEN),
        sa.Column("last_at", WHEN),
        sa.Column("last_status", TEXT),
        sa.Column("last_outcome", TEXT),
    )
    op.create_table(
        "channel",
        required("name", TEXT, primary_key=True),
        required("kind", TEXT),
        required("host", TEXT),
        required("sealed", sa.LargeBinary),
    )
    op.create_table(
        "delivery",
        required("id", sa.Integer, primary_key=True),
        required("alert", sa.Integer, sa.ForeignKey("alert.id")),
        link("channel", "channel.name"),
        required("event", TEXT),
        required("attempts", sa.Integer),
        sa.Column("next_try", WHEN),
        sa.Column("delivered_at", WHEN),
        sa.Column("error", TEXT),
    )
    op.create_table(
        "token",
        required("name", TEXT, primary_key=True),
        required("sha", TEXT, index=True),
        required("scope", TEXT),
        required("created_at", WHEN),
        sa.Column("revoked_at", WHEN),
    )
    op.create_table(
        "span",
        link("suite", "suite.name", primary_key=True),
        required("trace", TEXT, primary_key=True),
        required("id", TEXT, primary_key=True),
        required("created_at", WHEN, index=True),
        required("body", sa.JSON),
    )
