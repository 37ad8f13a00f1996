"""Opens a store and hands out its transactions and locks."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from copy import copy
from typing import Any, Self, TypeVar, TypeVarTuple, overload

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlmodel import Session, SQLModel
from sqlmodel.sql.expression import Select, SelectOfScalar

from slicewatch.disk import files
from slicewatch.model.actor import Actor, Need
from slicewatch.model.errors import InputError, StoreError, remedy
from slicewatch.model.phrases import listing, one_line
from slicewatch.store import audit_log, damage, door, leftovers, postgres
from slicewatch.store.bulk import row_at
from slicewatch.store.location import Location
from slicewatch.store.packing import DamagedValue
from slicewatch.store.sqlite_file import SqliteFile, file_lock, is_read_only
from slicewatch.store.upgrade import bring_up_to_date, is_up_to_date

_SECONDS_FOR_AN_UPGRADE = 3600
_IF_UNUSABLE = "It must be a Slicewatch store that you may write to, on a disk with free space."
Row = TypeVar("Row")
Table = TypeVar("Table", bound=SQLModel)
Columns = TypeVarTuple("Columns")


class _Connection:
    """Shared by all who use one store. Nothing is opened or made until it is needed."""

    def __init__(self, file: SqliteFile | None) -> None:
        self.file = file
        self.engine: Engine | None = None
        self.is_ready = False
        self.opening = threading.RLock()
        #: SQLite's own waiting is by ever longer sleeps, which starve a thread among many.
        self.writing = threading.RLock()


class Store:
    """A store as one actor uses it. Every write checks their role, and the audit log names them."""

    def __init__(self, location: Location, actor: Actor, file: SqliteFile | None = None) -> None:
        """`file` says how a SQLite file is keyed. By default the environment does."""
        self.location = location
        self.actor = actor
        #: The job that this work belongs to, whose cancelling stops it.
        self.job: str | None = None
        #: Whether its user carries jobs out in this process, rather than handing them over.
        self.waits = False
        self._connection = _Connection(file)
        if location.file:
            files.hold(location.file)

    def copy_with(self, **changes: Any) -> Self:
        """The same store for another actor or job."""
        other = copy(self)
        vars(other).update(changes)
        return other

    @property
    def if_it_exists(self) -> Self | None:
        """Bad input must not leave a store behind."""
        return self if self.location.may_exist else None

    @property
    def file(self) -> SqliteFile | None:
        return self.open()._connection.file

    @property
    def is_read_only(self) -> bool:
        return bool(self.location.file and is_read_only(self.location.file))

    @property
    def engine(self) -> Engine:
        engine = self.open()._connection.engine
        assert engine
        return engine

    def open(self) -> Self:
        """Makes or upgrades the store, if that is still to do."""
        shared = self._connection
        if not shared.is_ready:
            with shared.opening, self.explained():
                if shared.engine is None:
                    self._connect()
        return self

    def _connect(self) -> None:
        shared, location = self._connection, self.location
        if location.file:
            shared.file = shared.file or SqliteFile.found_at(location.file)
        engine = shared.file.engine() if shared.file else postgres.engine_for(location.address)
        # Closing folds the write-ahead log back, so that the file alone holds everything.
        weakref.finalize(shared, engine.dispose)
        shared.engine = engine
        try:
            if not is_up_to_date(engine, location):
                if self.is_read_only:
                    raise InputError(
                        f"{location} is read-only, and needs an upgrade. Back it up, and open that."
                    )
                with self.lock("upgrade", _SECONDS_FOR_AN_UPGRADE):
                    bring_up_to_date(engine.execution_options(writing=True), location, shared.file)
            shared.is_ready = True
            self.finish_erasing()
        finally:
            shared.engine = engine if shared.is_ready else None

    def finish_erasing(self) -> str | None:
        """Overwrites what an erasure has freed, if that is still to do. Says what prevents it."""
        if not leftovers.owes_a_scrub(self.location).exists() or self.is_read_only:
            return None
        with self.lock("erasing") as alone, self.explained():
            if not alone:
                return "Another erasure is under way, and overwrites them when it ends."
            return leftovers.scrub(self.engine, self.location, self.file)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self.explained(), Session(self.engine, expire_on_commit=False) as session:
            yield session

    @overload
    def rows(self, query: SelectOfScalar[Row]) -> list[Row]: ...
    @overload
    def rows(self, query: Select[*Columns]) -> list[tuple[*Columns]]: ...
    def rows(self, query: Any) -> list[Any]:
        with self.reading() as session:
            return list(session.exec(query))

    def row(self, table: type[Table], key: str) -> Table | None:
        """By its primary key."""
        with self.explained(), self.engine.connect() as connection:
            return row_at(connection, table, key)

    def first(self, query: SelectOfScalar[Row]) -> Row | None:
        with self.reading() as session:
            return session.exec(query).first()

    @contextmanager
    def writing(self, need: Need = "admin") -> Iterator[Session]:
        """Commits all of the block's changes, or none. There is one writer at a time."""
        self.actor.require(need)
        engine = self.engine.execution_options(writing=True)
        session = Session(engine, expire_on_commit=False, info={"actor": self.actor.name})
        with self._connection.writing, self.explained(), session, session.begin():
            session.connection()  # takes the lock before the block reads anything
            door.guard(session)
            with (
                nullcontext()
                if need == "anyone"
                else audit_log.of_the_use_case(session, self.actor)
            ):
                yield session

    @contextmanager
    def lock(self, name: str, seconds: float = 0) -> Iterator[bool]:
        """Whether it was got within that time. It is freed even after `kill -9`."""
        held: AbstractContextManager[bool]
        if self.is_read_only:
            held = nullcontext(False)  # who else is at work can't be known
        elif self.file:
            held = file_lock(self.location.work_folder / f"{name}.lock", seconds)
        else:
            held = postgres.advisory_lock(self.engine, name, seconds)
        with ExitStack() as stack:
            with self.explained():
                got = stack.enter_context(held)
            yield got

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise  # a fault of ours, not of the user's disk
        except DamagedValue:
            raise self._damaged() from None
        except (DBAPIError, OSError, self._driver.Error) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            said = f"{self.location}: the store can't be used ({one_line(str(cause), 300)})."
            if "user-defined function" in str(cause):  # the only one that can fail unpacks
                raise self._damaged() from error
            if "malformed" in str(cause):
                raise StoreError(said, remedy("restore")) from error
            raise StoreError(f"{said} {_IF_UNUSABLE}", remedy("check_store")) from error

    def _damaged(self) -> StoreError:
        rows = listing(map(str, damage.found_in(self.file)), 3)
        return StoreError(f"{self.location} is damaged: {rows} can't be read.", remedy("restore"))

    @property
    def _driver(self) -> Any:
        return self._connection.file.driver if self._connection.file else sqlite3
