"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0001"
down_revision = None


def _sample_key() -> list[sa.Column[Any]]:
    return [
        link("run", "run.id", primary_key=True),
        required("case_id", TEXT, primary_key=True),
        required("repeat", sa.Integer, primary_key=True),
    ]


def upgrade() -> None:
    op.create_table("setting", required("name", TEXT, primary_key=True), required("value", sa.JSON))
    op.create_table("version", required("sha", TEXT, primary_key=True), required("body", TEXT))
    op.create_table(
        "suite",
        required("name", TEXT, primary_key=True),
        link("version", "version.sha"),
        sa.Column("path", TEXT),
        sa.Column("file_version", TEXT),
    )
    op.create_table(
        "revision",
        required("id", sa.Integer, primary_key=True),
        link("suite", "suite.name", index=True),
        link("version", "version.sha"),
        link("prompt", "version.sha"),
        required("origin", TEXT),
        required("created_at", WHEN),
    )
    op.create_table(
        "run",
        required("id", TEXT, primary_key=True),
        link("suite", "suite.name", index=True),
        link("suite_version", "version.sha"),
        required("folder", TEXT),
        required("target", TEXT),
        required("provider", TEXT),
        required("model", TEXT),
        required("manifest", sa.JSON),
        required("plan", sa.JSON),
        required("planned", sa.Integer),
        required("status", TEXT),
        sa.Column("stop_reason", TEXT),
        required("cancel_requested", sa.Boolean),
        sa.Column("summary", sa.JSON),
        required("created_at", WHEN, index=True),
        required("changed_at", WHEN),
    )
    op.create_table(
        "sample",
        *_sample_key(),
        required("outcome", TEXT),
        sa.Column("task_score", sa.Float),
        sa.Column("latency_ms", sa.Float),
        sa.Column("input_tokens", sa.Integer),
        sa.Column("output_tokens", sa.Integer),
        sa.Column("cost", sa.Float),
        required("truncated", sa.Boolean),
        required("created_at", WHEN),
        sa.Column("error", TEXT),
        required("details", sa.JSON),
        sa.Column("output", TEXT),
    )
    op.create_index("ix_sample_outcome", "sample", ["run", "outcome"])
    op.create_table(
        "score",
        *_sample_key(),
        required("dimension", TEXT, primary_key=True),
        required("ruler", TEXT, primary_key=True),
        sa.Column("value", sa.Float),
        sa.Column("passed", sa.Boolean),
        required("reason", TEXT),
    )
    op.create_table(
        "embedding", required("sha", TEXT, primary_key=True), required("vector", sa.LargeBinary)
    )
    op.create_table(
        "provider",
        required("name", TEXT, primary_key=True),
        required("kind", TEXT),
        required("address", TEXT),
        required("concurrency", sa.Integer),
        sa.Column("per_minute", sa.Integer),
        sa.Column("sealed_key", sa.LargeBinary),
    )
    op.create_table(
        "baseline",
        required("id", sa.Integer, primary_key=True),
        link("suite", "suite.name", index=True),
        link("run", "run.id"),
        required("created_at", WHEN),
    )
    op.create_table(
        "release",
        required("id", TEXT, primary_key=True),
        link("suite", "suite.name", index=True),
        link("baseline_run", "run.id"),
        link("candidate_run", "run.id", index=True),
        required("verdict", TEXT),
        required("headline", TEXT),
        required("created_at", WHEN, index=True),
        required("document", sa.JSON),
    )
