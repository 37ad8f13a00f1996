"""Jobs, made from what runs' plans said of their purpose, and idempotent requests."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, required

revision = "0009"
down_revision = "0008"
_ENDED = {"finished": "done", "cancelled": "cancelled", "stopped": "failed"}


def upgrade() -> None:
    jobs = op.create_table(
        "job",
        required("id", TEXT, primary_key=True),
        required("kind", TEXT),
        required("subject", TEXT, index=True),
        required("spec", sa.JSON),
        required("status", TEXT, index=True),
        required("started_by", TEXT),
        required("cancel_requested", sa.Boolean),
        required("state", sa.JSON),
        required("created_at", WHEN),
        required("changed_at", WHEN),
    )
    op.create_table(
        "request",
        required("sha", TEXT, primary_key=True),
        required("result", sa.JSON),
        required("created_at", WHEN, index=True),
    )
    op.bulk_insert(jobs, list(_jobs(op.get_bind())))
    op.drop_column("run", "cancel_requested")


def _jobs(store: sa.Connection) -> Iterator[dict[str, Any]]:
    columns = "SELECT id, plan, status, stop_reason, created_at, changed_at FROM run"
    typed = sa.text(f"{columns} WHERE kind = 'golden'")
    runs = store.execute(typed.columns(plan=sa.JSON, created_at=WHEN, changed_at=WHEN)).all()
    decided = store.execute(
        sa.text("SELECT candidate_run, id FROM release ORDER BY created_at DESC")
    )
    first_release = {run: release for run, release in decided}  # noqa: C416
    pinned = set(store.scalars(sa.text("SELECT run FROM baseline")))
    gates = [row.plan["gate"] for row in runs if row.plan.get("gate")]
    parts = {gate["baseline"] for gate in gates if gate["live_baseline"]}
    for row in runs:
        purposes = [kind for kind in ("gate", "pin") if row.plan.get(kind)]
        if not purposes and (row.id in parts or row.plan.get("imported")):
            continue
        for position, kind in enumerate(purposes or ["run"]):
            is_done = {"gate": row.id in first_release, "pin": row.id in pinned}.get(kind)
            status = "done" if is_done else _ENDED.get(row.status, "interrupted")
            release = first_release.get(row.id) if kind == "gate" else None
            yield {
                "id": row.id.replace("run-", "job-") if position else row.id,
                "kind": kind,
                "subject": row.id,
                "spec": {"run": row.id, **row.plan.get("caps", {}), **row.plan.get(kind, {})},
                "status": "interrupted" if status == "done" and is_done is False else status,
                "started_by": row.plan.get("by", ""),
                "cancel_requested": False,
                "state": {"error": None if is_done else row.stop_reason, "release": release},
                "created_at": row.changed_at if position else row.created_at,
                "changed_at": row.changed_at,
            }
