"""Opens a store and hands out its transactions and locks."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlmodel import Session

from slicewatch.model import actor
from slicewatch.model.errors import StoreError
from slicewatch.model.phrases import one_line
from slicewatch.store import postgres
from slicewatch.store.location import Location
from slicewatch.store.sqlite_file import SqliteFile, file_lock
from slicewatch.store.upgrade import bring_up_to_date, is_up_to_date

_SECONDS_FOR_AN_UPGRADE = 3600
_IF_DAMAGED = 'Move it aside, with its -wal file, and run "slicewatch restore" on a backup.'
_IF_UNUSABLE = (
    "Check that --db names a Slicewatch store that you may write to, on a disk with free space."
)


class Store:
    def __init__(self, location: Location, file: SqliteFile | None = None) -> None:
        """`file` says how a SQLite file is keyed. By default the environment does."""
        self.location = location
        self.file = file
        with self.explained():
            if location.file:
                self.file = file or SqliteFile.found_at(location.file)
            self.engine = self.file.engine() if self.file else postgres.engine_for(location.address)
            # Closing folds the write-ahead log back, so that the file alone holds everything.
            weakref.finalize(self, self.engine.dispose)
            self._writing_engine = self.engine.execution_options(writing=True)
            if not is_up_to_date(self.engine, location):
                with self.lock("upgrade", _SECONDS_FOR_AN_UPGRADE):
                    bring_up_to_date(self._writing_engine, location, self.file)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self.explained(), Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def writing(self, need: actor.Need = "admin") -> Iterator[Session]:
        """Commits all of the block's changes, or none. There is one writer at a time."""
        actor.require(need)
        session = Session(self._writing_engine, expire_on_commit=False)
        with self.explained(), session, session.begin():
            session.connection()  # takes the lock before the block reads anything
            yield session

    @contextmanager
    def lock(self, name: str, seconds: float = 0) -> Iterator[bool]:
        """Whether it was got within that time. It is freed even after `kill -9`."""
        if self.file:
            held = file_lock(self.location.work_folder / f"{name}.lock", seconds)
        else:
            held = postgres.advisory_lock(self.engine, name, seconds)
        with ExitStack() as stack:
            with self.explained():
                got = stack.enter_context(held)
            yield got

    @contextmanager
    def explained(self) -> Iterator[None]:
        of_driver = (self.file.driver if self.file else sqlite3).Error
        try:
            yield
        except IntegrityError:
            raise  # a fault of ours, not of the user's disk
        except (DBAPIError, OSError, of_driver) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            advice = _IF_DAMAGED if "malformed" in str(cause) else _IF_UNUSABLE
            raise StoreError(
                f"{self.location}: the store can't be used ({one_line(str(cause), 300)}). {advice}"
            ) from error
