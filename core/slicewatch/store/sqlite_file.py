"""A store in one SQLite file, plain or encrypted by SQLCipher."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Dialect, Engine, create_engine, event
from sqlalchemy.util import LRUCache

from slicewatch.disk.files import make_private_file, make_private_folder
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.messages import warn
from slicewatch.store.location import DEFAULT_PATH
from slicewatch.store.packing import packed, unpacked

KEY_VARIABLE = "SLICEWATCH_DB_KEY"
_SHORTEST_KEY = 12
_LOCK_WAIT_SECONDS = 60
_PAGE_BYTES = 4096
#: Each `Workspace` has an engine. With one dialect, they compile a statement once between them.
_DIALECTS: dict[Any, Dialect] = {}
_COMPILED = LRUCache[Any, Any](1_000)


def passphrase() -> str | None:
    key = os.environ.get(KEY_VARIABLE)
    if key and len(key) < _SHORTEST_KEY:
        raise InputError(
            f'{KEY_VARIABLE} needs {_SHORTEST_KEY} or more characters. "openssl rand -hex 32" '
            "makes some."
        )
    return key or None


class SqliteFile:
    def __init__(self, path: Path, key: str | None) -> None:
        self.path = path
        self.key = key
        # One library a process, even for a plain file: two would drop each other's locks on it.
        self.driver: Any = cipher_driver() if key or passphrase() else sqlite3

    @classmethod
    def found_at(cls, path: Path) -> "SqliteFile":
        """A new file is encrypted if the key is set."""
        key = passphrase()
        if not path.is_file() or not path.stat().st_size:
            return cls(path, key)
        if cls(path, None).opens():
            if key:
                warn("not_encrypted", remedy("use", command="store encrypt"), file=str(path))
            return cls(path, None)
        if path.stat().st_size % _PAGE_BYTES:
            raise InputError(
                f"{path}: this is not a database, or it is cut short.", remedy("check_store")
            )
        if key is None or not cls(path, key).opens():
            state = "does not open it" if key else "is not set"
            raise InputError(
                f"{path}: this is an encrypted store, or not a database, and {KEY_VARIABLE} "
                f"{state}. Set it to the store's key."
            )
        return cls(path, key)

    def connect(self) -> Any:
        address = self.path.absolute().as_uri()
        if is_read_only(self.path):
            # Without a log beside it, SQLite would want to make one.
            address += "?mode=ro" + "&immutable=1" * (not Path(f"{self.path}-wal").exists())
        connection = self.driver.connect(
            address, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        if self.key:
            connection.execute("PRAGMA cipher_log_level = NONE")
            connection.execute("PRAGMA key = '" + self.key.replace("'", "''") + "'")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # a backup copies free pages too
        for function in (packed, unpacked):
            connection.create_function(function.__name__, 1, function)
        return connection

    def engine(self) -> Engine:
        _make_folder(self.path.parent)
        make_private_file(self.path)
        engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            module=self.driver,
            creator=self.connect,
            pool_size=16,  # SQLCipher derives its key anew for each connection
            max_overflow=-1,
            execution_options={"compiled_cache": _COMPILED},
        )
        engine.dialect = _DIALECTS.setdefault(self.driver, engine.dialect)
        event.listen(engine, "begin", _begin)
        return engine

    def copy_to(self, other: "SqliteFile") -> None:
        """One moment's state, whoever writes meanwhile. Both have the same key."""
        make_private_file(other.path)
        with closing(self.connect()) as source, closing(other.connect()) as copy:
            source.backup(copy)

    def opens(self) -> bool:
        # Asking SQLite: closing a file of our own would drop this process's locks on it.
        try:
            with closing(self.connect()) as connection:
                connection.execute("SELECT count(*) FROM sqlite_master")
        except self.driver.DatabaseError as error:
            return "not a database" not in str(error)
        return True


def is_read_only(path: Path) -> bool:
    return path.is_file() and not os.access(path.parent, os.W_OK)


def cipher_driver() -> Any:
    try:
        from sqlcipher3 import dbapi2
    except ImportError:
        raise InputError(
            'An encrypted store needs SQLCipher. Run pip install ".[encrypted]" in the Slicewatch '
            "folder."
        ) from None
    return dbapi2


@contextmanager
def file_lock(file: Path, seconds: float) -> Iterator[bool]:
    make_private_folder(file.parent)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(file).acquire(timeout=seconds))
        except Timeout:
            held = False
        else:
            held = True
        yield held


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        if folder.name == DEFAULT_PATH.parent.name:
            (folder / ".gitignore").write_text("*\n")


def _begin(connection: Connection) -> None:
    # A reader that turns into a writer fails at once if another has written. IMMEDIATE waits.
    writing = connection.get_execution_options().get("writing")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
