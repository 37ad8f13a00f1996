"""Traces, incidents, stratifications, kinds of run, and releases' cells in brief."""

import json

import sqlalchemy as sa
from alembic import op

from slicewatch.store.cells import rows_of
from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("run", required("kind", TEXT, server_default="golden"))
    op.create_table(
        "trace",
        link("suite", "suite.name", primary_key=True),
        required("id", TEXT, primary_key=True),
        required("timestamp", WHEN),
        required("day", sa.Integer),
        *(required(name, TEXT) for name in ("tags", "inferred", "length")),
        sa.Column("candidate_slice", TEXT),
        required("body", TEXT),
    )
    op.create_index(
        "ix_trace_traffic", "trace", ["suite", "timestamp", "day", "tags", "inferred", "length"]
    )
    op.create_table(
        "stratification",
        required("id", sa.Integer, primary_key=True),
        link("suite", "suite.name", index=True),
        required("cases", sa.Integer),
        required("created_at", WHEN),
    )
    op.create_table(
        "incident",
        required("id", TEXT, primary_key=True),
        link("suite", "suite.name", index=True),
        *(required(name, TEXT) for name in ("title", "slice", "postmortem")),
        sa.Column("trace", TEXT),
        required("expected", TEXT),
        sa.Column("case_id", TEXT),
        required("created_at", WHEN),
    )
    figures = ("value", "low", "high", "reference", "floor", "ceiling")
    cell = op.create_table(
        "cell",
        link("release", "release.id", primary_key=True),
        *(required(name, TEXT, primary_key=True) for name in ("kind", "dimension", "slice")),
        required("status", TEXT),
        *(sa.Column(name, sa.Float) for name in figures),
    )
    for (document,) in (
        op.get_bind().execute(sa.text("SELECT CAST(document AS TEXT) FROM release")).all()
    ):
        op.bulk_insert(cell, rows_of(json.loads(document)))
