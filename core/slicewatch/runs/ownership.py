"""Which process works on a run. The system frees a file lock even after `kill -9`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from filelock import FileLock, Timeout

from slicewatch.clock import now
from slicewatch.errors import InputError
from slicewatch.runs.results import ACTIVE
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.store.schema import RunRow

_TIME_TO_START = timedelta(minutes=3)
# A reader holds the lock for a moment when it looks whether the run is alive.
_SECONDS_TO_OUTWAIT_A_READER = 2


@contextmanager
def owning(store: Store, run: str) -> Iterator[None]:
    try:
        held = _lock(store, run).acquire(timeout=_SECONDS_TO_OUTWAIT_A_READER)
    except Timeout:
        raise InputError(
            f'{run} is still running in another process. Wait, or end it with "slicewatch cancel '
            f'{run}".'
        ) from None
    with held:
        yield


def with_true_status(store: Store, row: RunRow) -> RunRow:
    """Marks a run as interrupted if the process that had it is gone."""
    if not _should_be_owned(row):
        return row
    try:
        with _lock(store, row.id).acquire(blocking=False):
            # Its owner may have finished between our reading the row and getting the lock.
            if _should_be_owned(runs.get(store, row.id)):
                runs.change(store, row.id, status="interrupted", summary=None)
            return runs.get(store, row.id)
    except Timeout:
        return row


def _should_be_owned(row: RunRow) -> bool:
    starting = row.status == "queued" and now() - row.changed_at < _TIME_TO_START
    return row.status in ACTIVE and not starting


def _lock(store: Store, run: str) -> FileLock:
    store.work_folder.mkdir(exist_ok=True)
    return FileLock(store.work_folder / f"{run}.lock")
