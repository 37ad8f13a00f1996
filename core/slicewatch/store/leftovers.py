"""What a killed command leaves: old bytes that were still to be overwritten, and partial copies."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Engine

from slicewatch.disk.files import make_private_file, make_private_folder
from slicewatch.store import postgres_scrub
from slicewatch.store.location import Location
from slicewatch.store.sqlite_file import SqliteFile, file_lock

_SECONDS_FOR_READERS = 10


def owes_a_scrub(location: Location) -> Path:
    """This file exists from before an erasure is committed until its old bytes are gone."""
    return location.work_folder / "scrub-owed"


def owe_a_scrub(location: Location) -> None:
    make_private_folder(location.work_folder)
    owes_a_scrub(location).touch()


def scrub(engine: Engine, location: Location, file: SqliteFile | None) -> str | None:
    """Rewrites the store without its free space. Says why the old bytes stay, if they do."""
    if file is None:
        why = postgres_scrub.scrub(engine, _SECONDS_FOR_READERS)
    else:
        with closing(file.connect()) as connection:
            connection.execute("VACUUM")
            is_empty = _empty_the_log(connection)
        why = None if is_empty else "A reader holds them. The first command after it ends them."
    if why is None:
        owes_a_scrub(location).unlink(missing_ok=True)
    return why


def give_back_space(file: SqliteFile | None) -> None:
    """A little free space is used again by the next run, and not worth rewriting the file for."""
    if file:
        with closing(file.connect()) as connection, suppress(file.driver.OperationalError):
            (free,), (pages,) = (
                connection.execute(f"PRAGMA {name}").fetchone()
                for name in ("freelist_count", "page_count")
            )
            if free > pages / 4:
                connection.execute("VACUUM")
            _empty_the_log(connection)


def _empty_the_log(connection: Any) -> bool:
    """False if a reader is still in it."""
    connection.execute(f"PRAGMA busy_timeout = {_SECONDS_FOR_READERS * 1000}")
    return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


@contextmanager
def partial_file(location: Location, beside: Path) -> Iterator[Path]:
    """A name for a file that is gone afterwards with all its side files, unless it was moved."""
    remove_partial_files(location)
    partial = beside.absolute().with_name(f".{secrets.token_hex(4)}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    note = _notes(location) / partial.name[1:]
    with ExitStack() as stack:
        with suppress(OSError):  # a read-only store has no place for the note
            stack.enter_context(file_lock(note.with_suffix(".lock"), 0))
            note.write_bytes(os.fsencode(partial))
        try:
            make_private_file(partial)
            yield partial
        finally:
            _remove(partial, note)


def remove_partial_files(location: Location) -> list[Path]:
    """Those whose command is no longer alive."""
    removed = []
    for note in _notes(location).glob("*.partial"):
        with suppress(OSError), file_lock(note.with_suffix(".lock"), 0) as is_left:
            partial = Path(os.fsdecode(note.read_bytes()))
            if is_left and partial.name == f".{note.name}":
                removed += [partial] * partial.exists()
                _remove(partial, note)
    return removed


def _notes(location: Location) -> Path:
    return location.work_folder / "partial"


def _remove(partial: Path, note: Path) -> None:
    for left in partial.parent.glob(f"{partial.name}*"):
        shutil.rmtree(left) if left.is_dir() else left.unlink()
    with suppress(OSError):
        note.unlink()
        note.with_suffix(".lock").unlink()
