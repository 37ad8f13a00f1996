"""The batches that jobs have at providers, so that none is submitted twice."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from sqlmodel import col, delete, select

from slicewatch.model.batch import LEDGER, Submitted
from slicewatch.store import jobs
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import SettingRow

_PREFIX = "batch "
#: Another job takes over only answers that are this fresh. Providers keep them for 29 days.
_FRESH, _KEPT = 26 * 3_600, 29 * 86_400


class StoredLedger:
    def __init__(self, store: Store, owner: str, has_ended: Callable[[str], bool]) -> None:
        self._store, self._owner, self._has_ended = store, owner, has_ended

    def usable(self, place: str, run: str) -> list[Submitted]:
        """Its own, and those that a job which was killed never read. It takes those over."""
        found = []
        for owner, each in every(self._store):
            age = time.time() - each.at
            is_left = owner != self._owner and not each.is_read and age < _FRESH
            is_own = (owner, each.run) == (self._owner, run)
            if each.place == place and (is_own or (is_left and self._has_ended(owner))):
                found.append(each)
            elif age > _KEPT:
                self.drop(each)
        return found

    def keep(self, submitted: Submitted) -> None:
        with self._store.writing() as session:
            value = [self._owner, asdict(submitted)]
            session.merge(SettingRow(name=_PREFIX + submitted.mark, value=value))

    def drop(self, submitted: Submitted) -> None:
        with self._store.writing() as session:
            session.exec(delete(SettingRow).where(col(SettingRow.name) == _PREFIX + submitted.mark))

    def is_cancelled(self) -> bool:
        return jobs.is_cancelled(self._store)

    def own(self) -> list[Submitted]:
        return [each for owner, each in every(self._store) if owner == self._owner]


def every(store: Store) -> list[tuple[str, Submitted]]:
    rows = store.rows(select(SettingRow).where(col(SettingRow.name).startswith(_PREFIX)))
    return [(row.value[0], Submitted(**row.value[1])) for row in rows]


@contextmanager
def kept_for(store: Store, owner: str, has_ended: Callable[[str], bool]) -> Iterator[None]:
    """They are forgotten only when the work has ended well."""
    before = LEDGER.set(ledger := StoredLedger(store, owner, has_ended))
    try:
        yield
    finally:
        LEDGER.reset(before)
    for each in ledger.own():
        ledger.drop(each)
