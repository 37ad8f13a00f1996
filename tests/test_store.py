import shutil
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel, create_engine

from slicewatch import InputError, SlicewatchError, Workspace
from slicewatch.store import settings, upgrade
from tests.support.files import echo_cases, write_suite
from tests.support.programs import SLICEWATCH, running, sql, wait_until
from tests.support.provider import Answer


@pytest.fixture
def add_migration(tmp_path, monkeypatch, workspace):
    """Makes a store, and lets a test act as a later version with one more migration."""
    settings.put(workspace._store, "kept", 1)
    ((head,),) = sql(workspace.path, "SELECT version_num FROM alembic_version")

    def add(body):
        folder = shutil.copytree(upgrade.MIGRATIONS, tmp_path / "migrations")
        (folder / "versions/9000_later.py").write_text(
            f"from alembic import op\nrevision = '9000'\ndown_revision = '{head}'\n"
            f"def upgrade():\n    {body}\n"
        )
        monkeypatch.setattr(upgrade, "MIGRATIONS", folder)

    return add


def test_the_migrations_build_the_schema_that_a_new_store_has_in_wal_mode(workspace):
    migrated = create_engine("sqlite:///migrated.db")
    upgrade.migrate(migrated)
    with migrated.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
    workspace.runs()
    revision = "SELECT * FROM alembic_version"
    assert sql(workspace.path, revision) == sql("migrated.db", revision)
    assert sql(workspace.path, "PRAGMA journal_mode") == [("wal",)]


def test_a_store_is_backed_up_before_it_is_migrated(workspace, add_migration):
    add_migration("op.execute('UPDATE setting SET value = 2')")
    assert settings.get(Workspace()._store, "kept") == 2
    Workspace().runs()
    (backup,) = workspace.path.parent.glob("*.backup")
    assert sql(backup, "SELECT CAST(value AS INT) FROM setting") == [(1,)]


def test_a_migration_that_fails_changes_nothing(workspace, add_migration):
    add_migration("op.execute('DROP TABLE setting'); raise RuntimeError('halfway')")
    with pytest.raises(RuntimeError, match="halfway"):
        Workspace().runs()
    assert sql(workspace.path, "SELECT name FROM setting") == [("kept",)]


def test_a_store_from_a_newer_version_is_refused_untouched(workspace):
    workspace.runs()
    sql(workspace.path, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="a newer Slicewatch wrote this store"):
        Workspace().runs()
    assert sql(workspace.path, "SELECT * FROM alembic_version") == [("9999",)]


def test_what_is_not_a_store_is_refused_untouched():
    sql("other.db", "CREATE TABLE mine (x)")
    with pytest.raises(InputError, match="another program's database"):
        Workspace("other.db").runs()
    Path("notes.txt").write_text("my notes " * 50)
    with pytest.raises(SlicewatchError, match="not a database"):
        Workspace("notes.txt").runs()
    assert Path("notes.txt").read_text() == "my notes " * 50


def test_where_the_store_is(monkeypatch):
    assert Workspace().path == Path(".slicewatch/slicewatch.db").resolve()
    monkeypatch.setenv("SLICEWATCH_DB", "sqlite:///odd #?%.db")
    Workspace().runs()
    assert Path("odd #?%.db").is_file()
    assert Workspace("given.db").path == Path("given.db").resolve()


def test_processes_create_and_write_one_store_at_once(workspace, provider):
    provider.answer = lambda call: Answer(call.prompt, delay=0.02)
    suite = write_suite(echo_cases(250), targets={"t": provider.target(deterministic=True)})
    command = [*SLICEWATCH, "run", suite, "--target", "t"]
    with running(command) as first, running(command) as second:
        wait_until(lambda: provider.calls)
        for number in range(50):
            settings.put(workspace._store, f"row {number}", number)
        assert (first.wait(), second.wait()) == (0, 0)
    assert sql(workspace.path, "SELECT count(*) FROM sample") == [(500,)]
    assert sql(workspace.path, "SELECT count(*) FROM setting") == [(50,)]
