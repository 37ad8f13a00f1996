"""Opens a store and hands out its transactions."""

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, event
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlmodel import Session, create_engine

from slicewatch.errors import InputError, SlicewatchError
from slicewatch.store.upgrade import bring_up_to_date

DEFAULT_PATH = Path(".slicewatch/slicewatch.db")
_LOCK_WAIT_SECONDS = 60


def store_path(db: str | os.PathLike[str] | None) -> Path:
    location = os.fspath(db or os.environ.get("SLICEWATCH_DB") or DEFAULT_PATH)
    location = location.removeprefix("sqlite:///")
    if "://" in location:
        raise InputError("The store must be a SQLite file. Give a path, or sqlite:///PATH.")
    return Path(location).expanduser().resolve()


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        #: Run locks and the logs of background runs.
        self.work_folder = path.with_name(f"{path.name}-runs")
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        # Closing folds the write-ahead log back, so that the file alone holds everything.
        weakref.finalize(self, self._engine.dispose)
        self._writing_engine = self._engine.execution_options(writing=True)
        with self._explained():
            _make_folder(path.parent)
            bring_up_to_date(self._writing_engine, path)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._explained(), Session(self._engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Commits all of the block's changes, or none."""
        session = Session(self._writing_engine, expire_on_commit=False)
        with self._explained(), session, session.begin():
            yield session

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise  # a fault of ours, not of the user's disk
        except (DBAPIError, sqlite3.Error, OSError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            raise SlicewatchError(
                f"{self.path}: the store can't be used ({cause}). Check that --db names a "
                "Slicewatch store that you may write to, on a disk with free space."
            ) from error


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        if folder.name == DEFAULT_PATH.parent.name:
            (folder / ".gitignore").write_text("*\n")


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.execute("PRAGMA foreign_keys = ON")


def _begin(connection: Connection) -> None:
    # A reader that turns into a writer fails at once if another has written. IMMEDIATE waits.
    writing = connection.get_execution_options().get("writing")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
