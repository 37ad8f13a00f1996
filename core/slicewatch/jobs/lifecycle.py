"""A job's life: queued, running, and ended one way or another.

Its lock tells which process works on it, and is freed even after `kill -9`.
"""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from slicewatch.clock import now
from slicewatch.model import messages
from slicewatch.model.actor import reads
from slicewatch.model.budget import Budget
from slicewatch.model.errors import (
    InputError,
    NotFound,
    RunStopped,
    SlicewatchError,
    StoreError,
    remedy,
)
from slicewatch.model.job import GateJob, Job, JobSpec
from slicewatch.model.phrases import one_line
from slicewatch.model.run import ACTIVE, OnProgress, Progress
from slicewatch.store import batches, jobs, runs
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow
from slicewatch.targets import workers
from slicewatch.targets.user_code import describe

_TIME_TO_START = timedelta(minutes=3)
# A reader holds the lock for a moment when it looks whether the run is alive.
_SECONDS_TO_OUTWAIT_A_READER = 2
_SECONDS_BETWEEN_WRITES = 0.5
_log = logging.getLogger(__name__)


@contextmanager
def owning(store: Store, run: str, lock: str | None = None) -> Iterator[None]:
    with store.lock(lock or run, _SECONDS_TO_OUTWAIT_A_READER) as held:
        if not held:
            raise InputError(
                f"{run} is still running in another process.", remedy("cancel", job=run)
            )
        yield


def run_with_true_status(store: Store, row: RunRow) -> RunRow:
    """Marks a run as interrupted if the process that had it is gone."""
    if not _should_be_owned(row):
        return row
    with store.lock(row.id) as held:
        # Its owner may have finished between our reading the row and getting the lock.
        if held and _should_be_owned(runs.get(store, row.id)):
            runs.change(store, row.id, "anyone", status="interrupted", summary=None)
        return runs.get(store, row.id) if held else row


def _should_be_owned(row: RunRow) -> bool:
    return row.status in ACTIVE and not is_starting(row.status, row.changed_at)


def is_starting(status: str, since: datetime) -> bool:
    return status == "queued" and now() - since < _TIME_TO_START


def create(store: Store, spec: JobSpec, subject: str) -> Job:
    job = f"job-{secrets.token_hex(5)}"
    jobs.add(store, jobs.new_row(store, job, spec, subject))
    return get(store, job)


@reads
def get(store: Store, job: str) -> Job:
    if found := jobs.find(store, job):
        return with_true_status(store, found)
    raise NotFound(f'There is no job "{one_line(job, 60)}".', remedy("see", command="jobs list"))


@reads
def latest(store: Store, /, subject: str, **equal: str) -> Job | None:
    found = jobs.newest_first(store, 1, subject=subject, **equal)
    return with_true_status(store, found[0]) if found else None


@reads
def active(store: Store) -> list[Job]:
    """Oldest first."""
    found = (job for each in ("queued", "running") for job in jobs.newest_first(store, status=each))
    alive = (job for each in found if (job := with_true_status(store, each)).is_active)
    return sorted(alive, key=lambda job: job.created_at)


def check_none_is_active(store: Store) -> None:
    if running := active(store):
        raise InputError(f"{running[0].job} is running.", remedy("cancel", job=running[0].job))


@reads
def behind(store: Store, name: str) -> Job | None:
    """The job of that id, or the latest that worked on the run of that id, also as a mere part."""
    if not name.startswith("run-"):
        return get(store, name)
    row = runs.get(store, name)
    if own := latest(store, row.plan.explains or name):
        return own
    if row.plan.comparison and row.status != "finished":
        return latest(store, row.plan.comparison)
    for job in jobs.newest_first(store, kind=GateJob.kind):
        gate = job.spec
        assert isinstance(gate, GateJob)
        is_baseline = gate.live_baseline and gate.baseline == name
        if is_baseline or (row.kind != "golden" and name in runs.get(store, gate.run).plan.parts):
            return with_true_status(store, job)
    return None


def with_true_status(store: Store, job: Job) -> Job:
    """Marks it as interrupted if the process that had it is gone."""
    if not job.is_active or is_starting(job.status, job.changed_at):
        return job
    with store.lock(_lock_of(job.job)) as held:
        # Its owner may have finished between our reading it and getting the lock.
        if held and jobs.find(store, job.job) == job:
            jobs.change(store, job.job, "anyone", status="interrupted")
        return jobs.find(store, job.job) or job


def cancel(store: Store, job: Job) -> None:
    """Asks whichever process has it to stop."""
    if not job.is_active:
        status = "finished" if job.status == "done" else job.status
        raise InputError(f"{job.job} is {status}, so there is nothing to cancel.")
    jobs.change(store, job.job, cancel_requested=True)


def queue_again(store: Store, job: Job) -> None:
    if not job.is_resumable:
        raise InputError(
            f"{job.job} is still running in another process.", remedy("cancel", job=job.job)
        )
    state = {"spent": asdict(job.spent)}
    again = {"cancel_requested": False, "started_by": store.actor.name, "state": state}
    jobs.change(store, job.job, status=jobs.first_status(store), **again)


class Work:
    """What a job's own code reports to."""

    def __init__(self, store: Store, job: Job, on_progress: OnProgress | None) -> None:
        self._store = store
        self._job = job
        self._on_progress = on_progress
        self._latest: Progress | None = None
        self.budget = Budget(job.spec.max_cost, job.spec.max_calls, earlier=job.spent)
        #: `release` or `said`, for whoever asks later.
        self.outcome: dict[str, Any] = {}

    def report(self, progress: Progress) -> None:
        self._latest = progress = replace(progress, job=self._job.job)
        # A run looks for itself, since it has samples to keep.
        if not progress.run and jobs.is_cancelled(self._store):
            raise RunStopped(self._job.job, "It was cancelled. What it had done is kept.")
        if self._on_progress:
            self._on_progress(progress)

    @contextmanager
    def in_touch(self) -> Iterator[None]:
        """Stores its progress, on a thread so that the work never waits."""
        ended = threading.Event()
        thread = threading.Thread(target=self._keep_in_touch, args=[ended], daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _keep_in_touch(self, ended: threading.Event) -> None:
        written = None
        while not ended.wait(_SECONDS_BETWEEN_WRITES):
            with suppress(StoreError):  # the work itself will meet that, and say so
                if (latest := self._latest) and latest is not written:
                    state = {"progress": asdict(latest), "spent": asdict(self.budget.spent)}
                    jobs.change(self._store, self._job.job, state=state)
                    written = latest


@contextmanager
def working(store: Store, job: Job, on_progress: OnProgress | None) -> Iterator[Work]:
    """Holds a job as running. It is done when the block ends, and resumable if that fails."""
    work, status = Work(store, job, on_progress), "failed"
    with owning(store, job.job, _lock_of(job.job)), messages.collected(passing_on=True) as told:
        jobs.change(store, job.job, status="running")
        _log.info("%s (%s of %s) is running", job.job, job.spec.kind, job.subject)
        try:
            with work.in_touch(), batches.kept_for(store, job.job, partial(_has_ended, store)):
                yield work
            status = "done"
        except SlicewatchError as error:
            action = error.action and asdict(error.action)
            work.outcome = {"error": str(error), "action": action}
            raise
        except KeyboardInterrupt:
            status = "interrupted"
            raise
        except Exception as error:
            work.outcome = {"error": f"Internal fault: {describe(error)}"}
            raise
        finally:
            workers.retire_all()
            with suppress(*() if status == "done" else (StoreError,)):  # it may be the very cause
                kept = {"findings": list(map(asdict, told)), "spent": asdict(work.budget.spent)}
                _end(store, job, status, work.outcome | kept)


def _has_ended(store: Store, job: str) -> bool:
    return bool(jobs.find(store, job)) and not get(store, job).is_active


def _end(store: Store, job: Job, status: str, state: dict[str, Any]) -> None:
    status = "cancelled" if status == "failed" and jobs.is_cancelled(store) else status
    if job.run and runs.get(store, job.run).status == "queued":  # it never began
        runs.change(store, job.run, status="stopped", stop_reason=state.get("error"))
    jobs.change(store, job.job, status=status, state=state)
    _log.info("%s is %s. %s", job.job, status, state.get("error", ""))


def _lock_of(job: str) -> str:
    return f"{job}-job"
