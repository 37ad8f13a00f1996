"""Whole stores: backup, restore, copy and encryption."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import func, select, text

from slicewatch.model.actor import writes
from slicewatch.model.errors import InputError, remedy
from slicewatch.store import damage, schema, settings
from slicewatch.store.database import Store
from slicewatch.store.erasure.returned import OUTLIVE_A_RESTORE
from slicewatch.store.leftovers import partial_file
from slicewatch.store.location import locate
from slicewatch.store.schema.server import TokenRow
from slicewatch.store.sqlite_file import KEY_VARIABLE, SqliteFile, passphrase

_ROWS_AT_ONCE = 2_000
OnRows = Callable[[int, int], None]


def back_up(store: Store, output: Path, on_rows: OnRows | None = None) -> None:
    """One moment's state as a SQLite store, while others write. It keeps the store's key."""
    if output.exists():
        raise InputError(f"{output} exists, and a backup replaces nothing. Name a new file.")
    with store.explained(), partial_file(store.location, output) as partial:
        # As it is, since one that can't be written to can't be upgraded either.
        path = store.location.file
        if file := SqliteFile.found_at(path) if path and store.is_read_only else store.file:
            file.copy_to(SqliteFile(partial, file.key))
        else:
            with closing_store(Store(locate(partial), store.actor)) as new:
                copy(store, new, on_rows)
        partial.replace(output)


def restore(store: Store, backup: Path, on_rows: OnRows | None = None) -> Path | None:
    """Returns where the store's present content was kept, if it had any."""
    if not backup.is_file():
        raise InputError(f'{backup}: there is no such file. Name one that "backup" wrote.')
    source = SqliteFile.found_at(backup)
    with (
        store.explained(),
        partial_file(store.location, store.location.work_folder / "restored") as partial,
    ):
        # A copy is what gets migrated, so that the backup stays as it is.
        working = SqliteFile(partial, source.key)
        _check_whole(source)
        source.copy_to(working)
        with closing_store(Store(locate(partial), store.actor, working)) as restored:
            kept = None
            if not is_empty(store):
                stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
                kept = store.location.work_folder / f"before-restore-{stamp}.backup"
                back_up(store, kept)
            # Neither a token that was revoked since the backup may come back, nor what was
            # forgotten.
            for name in OUTLIVE_A_RESTORE if kept else ():
                if (marks := settings.get(store, name)) is not None:
                    settings.put(restored, name, marks)
            _replace_rows(restored, store, on_rows, but=[TokenRow.__tablename__] if kept else [])
    return kept


def copy(source: Store, target: Store, on_rows: OnRows | None = None) -> int:
    """Into an empty store of either kind. Returns the number of rows."""
    if not is_empty(target):
        raise InputError(f"{target.location} is not empty. Copy into a new store.")
    return _replace_rows(source, target, on_rows)


@writes
def set_encrypted(of: Store, encrypted: bool) -> list[Path]:
    """Returns the backups beside the store, which stay as they are."""
    location = of.location
    path, key = location.file, passphrase()
    if path is None or not path.is_file():
        raise InputError(f"{location} is no SQLite file.", remedy("check_store"))
    if key is None:
        raise InputError(f"Set {KEY_VARIABLE} to the key first. Without it, the store is lost.")
    old_key = None if SqliteFile(path, None).opens() else key
    if bool(old_key) == encrypted:
        raise InputError(f"{path} is {'already' if encrypted else 'not'} encrypted.")
    store = Store(
        location, of.actor, SqliteFile.found_at(path) if old_key else SqliteFile(path, None)
    )
    store.engine.dispose()
    old = SqliteFile(path, old_key)
    with (
        store.explained(),
        partial_file(store.location, path) as partial,
        closing(old.connect()) as open_old,
    ):
        try:
            open_old.execute("PRAGMA busy_timeout = 2000")
            open_old.execute("PRAGMA locking_mode = EXCLUSIVE")
            open_old.execute("PRAGMA journal_mode = DELETE")  # fails while others have it open
        except old.driver.OperationalError:
            raise InputError(
                f"{path} is in use. Stop the dashboard and every run, and try again."
            ) from None
        try:
            open_old.execute("ATTACH ? AS new KEY ?", (str(partial), key if encrypted else ""))
            open_old.execute("SELECT sqlcipher_export('new')")
            open_old.execute("PRAGMA new.journal_mode = WAL")
            open_old.execute("DETACH new")
        except BaseException:
            open_old.execute("PRAGMA main.journal_mode = WAL")
            raise
        partial.chmod(path.stat().st_mode)
        partial.replace(path)
    return sorted([*path.parent.glob("*.backup"), *location.work_folder.glob("*.backup")])


def flaws(store: Store) -> list[str]:
    """What is wrong with the file."""
    if store.file is None:
        return []
    with store.explained(), closing(store.file.connect()) as connection:
        found = [row[0] for row in connection.execute("PRAGMA quick_check") if row[0] != "ok"]
        orphans = {row[0] for row in connection.execute("PRAGMA foreign_key_check")}
        found += [f"{row} can't be read" for row in damage.found_in(store.file)]
    return [*found, *(f"rows of {table} point at nothing" for table in sorted(orphans))]


def is_empty(store: Store) -> bool:
    with store.reading() as session:
        tables = schema.whole().sorted_tables
        return not any(session.scalar(select(1).select_from(each).limit(1)) for each in tables)


@contextmanager
def closing_store(store: Store) -> Iterator[Store]:
    try:
        yield store
    finally:
        store.engine.dispose()


def _check_whole(file: SqliteFile) -> None:
    try:
        with closing(file.connect()) as connection:
            whole = connection.execute("PRAGMA quick_check").fetchone()[0] == "ok"
            whole &= bool(connection.execute("SELECT count(*) FROM alembic_version").fetchone())
    except file.driver.DatabaseError:
        whole = False
    if not whole:
        raise InputError(f"{file.path} is damaged or no backup, so nothing was restored.")


def _replace_rows(
    source: Store, target: Store, on_rows: OnRows | None, but: Collection[object] = ()
) -> int:
    tables, done = [each for each in schema.whole().sorted_tables if each.name not in but], 0
    snapshot = {} if source.file else {"isolation_level": "REPEATABLE READ"}
    with source.reading() as reading, target.writing() as writing:
        old, new = reading.connection(execution_options=snapshot), writing.connection()
        total = sum(old.scalar(select(func.count()).select_from(each)) or 0 for each in tables)
        for table in reversed(tables):
            new.execute(table.delete())
        for table in tables:
            rows = old.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            for batch in rows.mappings().partitions():
                new.execute(table.insert(), [dict(row) for row in batch])
                done += len(batch)
                if on_rows:
                    on_rows(done, total)
            if not target.file and table.autoincrement_column is not None:
                name, column = f'"{table.name}"', table.autoincrement_column.name
                sequence = f"pg_get_serial_sequence('{name}', '{column}')"
                new.execute(text(f"SELECT setval({sequence}, max({column})) FROM {name}"))
    return done
