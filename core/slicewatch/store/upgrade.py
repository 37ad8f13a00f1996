"""Creates a store, or migrates an older one after backing it up."""

from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Engine, inspect, text

from slicewatch.model.errors import InputError, remedy
from slicewatch.store.location import Location
from slicewatch.store.sqlite_file import SqliteFile

MIGRATIONS = Path(__file__).parent / "migrations"
NEW_STORE = Path(__file__).parent / "schema" / "new_store.sql"


def is_up_to_date(engine: Engine, location: Location) -> bool:
    return revision_of(engine, location) == _known()[-1]


def bring_up_to_date(engine: Engine, location: Location, file: SqliteFile | None) -> None:
    revision = revision_of(engine, location)
    if revision == _known()[-1]:
        return
    if file:
        if revision:
            _back_up(file, revision)
        with closing(file.connect()) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    if revision or not file:
        migrate(engine)
        if file:
            _note_of_a_try(file).unlink(missing_ok=True)
            # It gives back what a migration has freed.
            with closing(file.connect()) as connection, suppress(file.driver.OperationalError):
                connection.execute("VACUUM")
    else:
        _create(engine)


def revision_of(engine: Engine, location: Location) -> str | None:
    with engine.connect().execution_options(writing=False) as connection:
        tables = set(inspect(connection).get_table_names())
        if not tables:
            return None
        if not {"alembic_version", "version", "run"} <= tables:
            raise InputError(
                f"{location}: this is another program's database. Choose another.",
                remedy("check_store"),
            )
        revision = str(connection.scalar(text("SELECT version_num FROM alembic_version")))
    if revision not in _known():
        raise InputError(
            f"{location}: a newer Slicewatch wrote this store (schema {revision}; this version "
            f"knows up to {_known()[-1]}). Upgrade Slicewatch. The store was not changed."
        )
    return revision


def migrate(engine: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _known() -> list[str]:
    # File names give the revisions, so an up-to-date store opens without importing Alembic.
    return sorted(file.name[:4] for file in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def _back_up(file: SqliteFile, revision: str) -> None:
    """A try that was killed has left one, and this takes its place."""
    name, note = file.path.name, _note_of_a_try(file)
    if not note.exists() or not note.read_text().startswith(revision):
        note.write_text(f"{revision}-{datetime.now(UTC):%Y%m%dT%H%M%S}")
    stamp = note.read_text()
    partial = file.path.with_name(f"{name}.partial")
    for ending in ("", "-journal", "-wal", "-shm"):  # what a killed try has left
        partial.with_name(partial.name + ending).unlink(missing_ok=True)
    try:
        file.copy_to(SqliteFile(partial, file.key))
        partial.replace(file.path.with_name(f"{name}.{stamp}.backup"))
    finally:
        partial.unlink(missing_ok=True)


def _note_of_a_try(file: SqliteFile) -> Path:
    return file.path.with_name(f"{file.path.name}.upgrading")


def _create(engine: Engine) -> None:
    """Quicker than replaying the migrations, and a test holds the two to the same result."""
    with engine.begin() as connection:
        for statement in NEW_STORE.read_text("utf-8").split(";")[:-1]:
            connection.exec_driver_sql(statement)
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (_known()[-1],))
