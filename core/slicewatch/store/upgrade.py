"""Creates a store, or migrates an older one after backing it up."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Engine

from slicewatch.errors import InputError
from slicewatch.store import schema

MIGRATIONS = Path(__file__).parent / "migrations"


def bring_up_to_date(engine: Engine, path: Path) -> None:
    # File names give the revisions, so an up-to-date store opens without importing Alembic.
    known = sorted(file.name[:4] for file in (MIGRATIONS / "versions").glob("[0-9]*.py"))
    if path.is_file() and _revision(path, known) == known[-1]:
        return
    with FileLock(path.with_name(f"{path.name}.lock")):
        revision = _revision(path, known)
        if revision == known[-1]:
            return
        with closing(sqlite3.connect(path)) as store:
            if revision:
                _back_up(store, path, revision)
            store.execute("PRAGMA journal_mode = WAL")
        if revision:
            migrate(engine)
        else:
            _create(engine, known[-1])


def _revision(path: Path, known: list[str]) -> str | None:
    with closing(sqlite3.connect(path, timeout=60)) as store:
        tables = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
        if not tables:
            return None
        if not {"alembic_version", "version", "run"} <= tables:
            raise InputError(f"{path}: this is another program's database. Choose another --db.")
        revision: str = store.execute("SELECT version_num FROM alembic_version").fetchone()[0]
    if revision not in known:
        raise InputError(
            f"{path}: a newer Slicewatch wrote this store (schema {revision}; this version knows "
            f"up to {known[-1]}). Upgrade Slicewatch. The store was not changed."
        )
    return revision


def _back_up(store: sqlite3.Connection, path: Path, revision: str) -> None:
    backup = path.with_name(f"{path.name}.{revision}-{datetime.now(UTC):%Y%m%dT%H%M%S}.backup")
    partial = backup.with_suffix(".partial")
    with closing(sqlite3.connect(partial)) as copy:
        store.backup(copy)
    partial.replace(backup)


def _create(engine: Engine, revision: str) -> None:
    """Quicker than replaying the migrations, and a test holds the two to the same result."""
    with engine.begin() as connection:
        schema.SettingRow.metadata.create_all(connection)
        connection.exec_driver_sql(
            "CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"
        )
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (revision,))


def migrate(engine: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
