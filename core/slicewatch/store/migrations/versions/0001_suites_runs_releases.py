"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT, WHEN = sa.String(), sa.DateTime(timezone=True)


def _required(name: str, kind: Any, *extras: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *extras, nullable=False, **options)


def _link(name: str, to: str, **options: Any) -> sa.Column[Any]:
    return _required(name, TEXT, sa.ForeignKey(to), **options)


def _sample_key() -> list[sa.Column[Any]]:
    return [
        _link("run", "run.id", primary_key=True),
        _required("case_id", TEXT, primary_key=True),
        _required("repeat", sa.Integer, primary_key=True),
    ]


def upgrade() -> None:
    op.create_table(
        "setting", _required("name", TEXT, primary_key=True), _required("value", sa.JSON)
    )
    op.create_table("version", _required("sha", TEXT, primary_key=True), _required("body", TEXT))
    op.create_table(
        "suite",
        _required("name", TEXT, primary_key=True),
        _link("version", "version.sha"),
        sa.Column("path", TEXT),
        sa.Column("file_version", TEXT),
    )
    op.create_table(
        "revision",
        _required("id", sa.Integer, primary_key=True),
        _link("suite", "suite.name", index=True),
        _link("version", "version.sha"),
        _link("prompt", "version.sha"),
        _required("origin", TEXT),
        _required("created_at", WHEN),
    )
    op.create_table(
        "run",
        _required("id", TEXT, primary_key=True),
        _link("suite", "suite.name", index=True),
        _link("suite_version", "version.sha"),
        _required("folder", TEXT),
        _required("target", TEXT),
        _required("provider", TEXT),
        _required("model", TEXT),
        _required("manifest", sa.JSON),
        _required("plan", sa.JSON),
        _required("planned", sa.Integer),
        _required("status", TEXT),
        sa.Column("stop_reason", TEXT),
        _required("cancel_requested", sa.Boolean),
        sa.Column("summary", sa.JSON),
        _required("created_at", WHEN, index=True),
        _required("changed_at", WHEN),
    )
    op.create_table(
        "sample",
        *_sample_key(),
        _required("outcome", TEXT),
        sa.Column("task_score", sa.Float),
        sa.Column("latency_ms", sa.Float),
        sa.Column("input_tokens", sa.Integer),
        sa.Column("output_tokens", sa.Integer),
        sa.Column("cost", sa.Float),
        _required("truncated", sa.Boolean),
        _required("created_at", WHEN),
        sa.Column("error", TEXT),
        _required("details", sa.JSON),
        sa.Column("output", TEXT),
    )
    op.create_index("ix_sample_outcome", "sample", ["run", "outcome"])
    op.create_table(
        "score",
        *_sample_key(),
        _required("dimension", TEXT, primary_key=True),
        _required("ruler", TEXT, primary_key=True),
        sa.Column("value", sa.Float),
        sa.Column("passed", sa.Boolean),
        _required("reason", TEXT),
    )
    op.create_table(
        "embedding", _required("sha", TEXT, primary_key=True), _required("vector", sa.LargeBinary)
    )
    op.create_table(
        "provider",
        _required("name", TEXT, primary_key=True),
        _required("kind", TEXT),
        _required("address", TEXT),
        _required("concurrency", sa.Integer),
        sa.Column("per_minute", sa.Integer),
        sa.Column("sealed_key", sa.LargeBinary),
    )
    op.create_table(
        "baseline",
        _required("id", sa.Integer, primary_key=True),
        _link("suite", "suite.name", index=True),
        _link("run", "run.id"),
        _required("created_at", WHEN),
    )
    op.create_table(
        "release",
        _required("id", TEXT, primary_key=True),
        _link("suite", "suite.name", index=True),
        _link("baseline_run", "run.id"),
        _link("candidate_run", "run.id", index=True),
        _required("verdict", TEXT),
        _required("headline", TEXT),
        _required("created_at", WHEN, index=True),
        _required("document", sa.JSON),
    )
