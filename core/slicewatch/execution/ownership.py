"""Which process works on a run or a job. Its lock is freed even after `kill -9`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from slicewatch.clock import now
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.run import ACTIVE
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow

_TIME_TO_START = timedelta(minutes=3)
# A reader holds the lock for a moment when it looks whether the run is alive.
_SECONDS_TO_OUTWAIT_A_READER = 2


@contextmanager
def owning(store: Store, run: str) -> Iterator[None]:
    with store.lock(run, _SECONDS_TO_OUTWAIT_A_READER) as held:
        if not held:
            raise InputError(
                f"{run} is still running in another process. ", remedy("cancel", job=run)
            )
        yield


def with_true_status(store: Store, row: RunRow) -> RunRow:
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
