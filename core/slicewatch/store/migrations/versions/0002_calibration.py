"""Judges, audit sets, labels, calibrations and alerts."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "verdict",
        required("sha", TEXT, primary_key=True),
        required("value", sa.Float),
        required("reason", TEXT),
    )
    op.create_table(
        "judge",
        required("id", sa.Integer, primary_key=True),
        required("name", TEXT, index=True),
        required("sha", TEXT),
        required("spec", sa.JSON),
        required("folder", TEXT),
        required("origin", TEXT),
        required("created_at", WHEN),
    )
    op.create_table(
        "audit",
        required("name", TEXT, primary_key=True),
        link("sheet", "version.sha"),
        required("dimension", TEXT),
        sa.Column("run", TEXT, sa.ForeignKey("run.id"), index=True),
        required("created_at", WHEN),
    )
    op.create_table(
        "label",
        link("audit", "audit.name", primary_key=True),
        required("rater", TEXT, primary_key=True),
        required("item", TEXT, primary_key=True),
        sa.Column("value", sa.Float),
        required("note", TEXT),
        required("changed_at", WHEN),
    )
    op.create_table(
        "freeze",
        required("id", sa.Integer, primary_key=True),
        link("audit", "audit.name", index=True),
        link("sha", "version.sha"),
        required("created_at", WHEN),
    )
    op.create_table(
        "calibration",
        required("id", TEXT, primary_key=True),
        required("judge", TEXT, index=True),
        required("judge_sha", TEXT, index=True),
        required("dimension", TEXT),
        required("state", TEXT),
        required("created_at", WHEN),
        required("document", sa.JSON),
    )
    op.create_table(
        "alert",
        required("id", sa.Integer, primary_key=True),
        required("cause", TEXT, index=True),
        required("message", TEXT),
        required("created_at", WHEN),
        sa.Column("resolved_at", WHEN),
    )
