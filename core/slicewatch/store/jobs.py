"""Jobs, and the requests that have been answered before."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from sqlmodel import col, delete, select, update

from slicewatch.clock import now
from slicewatch.model.actor import Need
from slicewatch.model.budget import Spent
from slicewatch.model.errors import Action, Finding
from slicewatch.model.job import SPECS, GateJob, Job, JobSpec, JobStatus
from slicewatch.model.run import Progress
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import JobRow, RequestRow

_REQUESTS_ARE_KEPT = timedelta(hours=24)


def new_row(store: Store, job: str, spec: JobSpec, subject: str) -> JobRow:
    own: dict[str, Any] = {"kind": spec.kind, "spec": vars(spec), "started_by": store.actor.name}
    return JobRow(id=job, subject=subject, status=first_status(store), **own)


def first_status(store: Store) -> JobStatus:
    """Only a job that waits for a worker has time to start before it counts as interrupted."""
    return "running" if store.waits else "queued"


def add(store: Store, row: JobRow) -> None:
    with store.writing() as session:
        session.add(row)


def find(store: Store, job: str) -> Job | None:
    row = store.row(JobRow, job)
    return _as_job(row) if row else None


def gate_of(store: Store, run: str) -> GateJob | None:
    """The gate whose candidate the run is."""
    job = find(store, run)
    return job.spec if job and isinstance(job.spec, GateJob) else None


def newest_first(store: Store, limit: int | None = None, **equal: str) -> list[Job]:
    query = select(JobRow).filter_by(**equal).order_by(col(JobRow.created_at).desc())
    return list(map(_as_job, store.rows(query.limit(limit))))


def change(store: Store, job: str, need: Need = "admin", /, **values: Any) -> None:
    with store.writing(need) as session:
        statement = update(JobRow).where(col(JobRow.id) == job)
        session.connection().execute(statement, {"changed_at": now(), **values})


def is_cancelled(store: Store) -> bool:
    """Of the job that `store` is used for."""
    row = store.row(JobRow, store.job) if store.job else None
    return row is not None and row.cancel_requested


def answer_to(store: Store, request: str) -> RequestRow | None:
    return store.row(RequestRow, request)


def remember(store: Store, request: str, result: Any) -> None:
    with store.writing() as session:
        too_old = col(RequestRow.created_at) < now() - _REQUESTS_ARE_KEPT
        session.exec(delete(RequestRow).where(too_old))
        session.add(RequestRow(sha=request, result=result))


def _as_job(row: JobRow) -> Job:
    state = dict(row.state)
    return Job(
        job=row.id,
        spec=SPECS[row.kind](**row.spec),
        progress=(progress := state.pop("progress", None)) and Progress(**progress),
        spent=Spent(**state.pop("spent", {})),
        action=_action(state.pop("action", None)),
        findings=[
            Finding(**f | {"action": _action(f["action"])}) for f in state.pop("findings", ())
        ],
        **row.model_dump(include={"status", "subject", "started_by", "created_at", "changed_at"}),
        **state,
    )


def _action(written: Mapping[str, Any] | None) -> Action | None:
    return Action(**written) if written else None
