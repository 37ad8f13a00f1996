import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from slicewatch import InputError, SlicewatchError, Workspace
from slicewatch.store import postgres, schema, settings, upgrade
from slicewatch.store.sqlite_file import SqliteFile
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.judged import JudgedSuite
from tests.support.programs import (
    SLICEWATCH,
    cli,
    cli_json,
    free_port,
    public_data,
    running,
    sql,
    wait_until,
)
from tests.support.provider import Answer


@pytest.fixture(params=["sqlite", "postgres"])
def workspace(request):
    if request.param == "postgres":
        request.getfixturevalue("on_postgres")
    return Workspace()


def ask(workspace, statement):
    with workspace._context.writing() as session:
        result = session.connection().exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


@pytest.fixture
def add_migration(tmp_path, monkeypatch, workspace):
    """Makes a store, and lets a test act as a later version with one more migration."""
    settings.put(workspace._context, "kept", 1)
    ((head,),) = ask(workspace, "SELECT version_num FROM alembic_version")

    def add(body):
        folder = shutil.copytree(upgrade.MIGRATIONS, tmp_path / "migrations")
        (folder / "versions/9000_later.py").write_text(
            f"from alembic import op\nrevision = '9000'\ndown_revision = '{head}'\n"
            f"def upgrade():\n    {body}\n"
        )
        monkeypatch.setattr(upgrade, "MIGRATIONS", folder)

    return add


def test_the_migrations_build_the_schema_that_a_new_store_has(workspace):
    migrated = SqliteFile(Path("migrated.db"), None).engine()
    upgrade.migrate(migrated)
    for engine in (migrated, workspace._context.engine):
        with engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), schema.whole()) == []
    revision = "SELECT * FROM alembic_version"
    assert ask(workspace, revision) == sql("migrated.db", revision)
    assert not workspace.path or ask(workspace, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("workspace", ["sqlite"], indirect=True)
def test_a_store_is_backed_up_before_it_is_migrated(workspace, add_migration):
    add_migration("op.execute('UPDATE setting SET value = 2')")
    assert settings.get(Workspace()._context, "kept") == 2
    Workspace().runs()
    (backup,) = workspace.path.parent.glob("*.backup")
    assert sql(backup, "SELECT CAST(value AS INT) FROM setting") == [(1,)]


def test_a_migration_that_fails_changes_nothing(workspace, add_migration):
    add_migration("op.execute('DROP TABLE setting'); raise RuntimeError('halfway')")
    with pytest.raises(RuntimeError, match="halfway"):
        Workspace().runs()
    assert ask(workspace, "SELECT name FROM setting") == [("kept",)]


def test_a_store_from_a_newer_version_is_refused_untouched(workspace):
    workspace.runs()
    ask(workspace, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="a newer Slicewatch wrote this store"):
        Workspace().runs()
    assert ask(workspace, "SELECT * FROM alembic_version") == [("9999",)]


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
            settings.put(workspace._context, f"row {number}", number)
        assert (first.wait(), second.wait()) == (0, 0)
    assert ask(workspace, "SELECT count(*) FROM sample") == [(500,)]
    assert ask(workspace, "SELECT count(*) FROM setting") == [(50,)]


def test_any_text_survives(workspace):
    text = "a\0b \\u0000 \uffff0 100% \U0001f600"
    Path("bot.py").write_text(f"def f(v): return {{'output': {text!a}, 'context': {text!a}}}")
    suite = write_suite(echo_cases(1), targets={"t": {"python": "bot:f"}}, gate={"repeats": 1})
    release = workspace.gate(suite, target="t", baseline="t")
    (sample,) = workspace.samples(release.candidate.run, text="A")
    assert (sample.output, sample.context) == (text, (text,))
    cli("store", "copy", "copy.db")
    Workspace("copy.db").export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]


def test_a_killed_run_shows_as_interrupted_and_resumes(workspace, provider):
    provider.answer = lambda call: Answer(call.prompt, delay=0 if len(provider.calls) < 5 else 600)
    suite = write_suite(echo_cases(8), targets={"t": provider.target(deterministic=True)})
    with running([*SLICEWATCH, "run", suite, "--target", "t"]) as process:
        wait_until(lambda: len(provider.calls) == 8 and workspace.runs()[0].samples == 4)
        assert workspace.runs()[0].status == "running"
        process.kill()
    wait_until(lambda: workspace.runs()[0].status == "interrupted")
    provider.answer = lambda call: call.prompt
    assert (workspace.resume(workspace.runs()[0].run).passed, len(provider.calls)) == (8, 12)


def test_the_primes_gate_on_postgres_and_in_a_store_that_was_copied_over(on_postgres):
    primes = public_data("primes") / "suite.yaml"
    local = Workspace("local.db")
    local.pin_baseline(primes, target="march")
    before = local.gate(primes, target="june")
    assert cli_json("store", "copy", on_postgres, "--db", "local.db")["rows"] > 5_000
    assert "is not empty" in cli("store", "copy", on_postgres, "--db", "local.db").stderr
    assert Workspace().get_release(before.release) == before
    Workspace().pin_baseline(primes, target="march")
    after = Workspace().gate(primes, target="june")
    assert (after.verdict, after.cells, len(after.earlier)) == ("block", before.cells, 1)
    assert cli_json("receipt", "verify")["receipt"]["number"] == 2
    for command in ("regressions", "drift primes", "coverage primes", "cases list primes"):
        assert cli(*command.split()).returncode == 0, command
    cli("backup", "server.backup")
    assert Workspace("server.backup").get_release(after.release) == after


def test_a_lock_outlives_the_servers_idle_timeout(on_postgres):
    first = Workspace()
    ask(first, f'ALTER DATABASE "{on_postgres.rpartition("/")[2]}" SET idle_session_timeout = 300')
    engine = postgres.engine_for(on_postgres)
    with postgres.advisory_lock(engine, "run", 0):
        time.sleep(0.8)
        with postgres.advisory_lock(engine, "run", 0) as is_free:
            assert not is_free


def test_traces_judges_and_jobs_on_postgres(on_postgres, provider):
    judged, workspace = JudgedSuite(provider), Workspace()
    now = datetime.now(UTC)
    write_csv("t.csv", [{"timestamp": now, "q": f"t{n}", "tag:kind": "a"} for n in range(12)])
    workspace.import_traces(judged.file, "t.csv")
    cli("jobs", "add", "gate", "tiny", "--target", "t", "--layer", "replay")
    with time_machine.travel(now + timedelta(days=7, minutes=1)):
        assert [job["status"] for job in cli_json("jobs", "run-due")["jobs"]] == ["trusted", "pass"]
        assert [each["state"] for each in cli_json("drift", "tiny")["lights"]] == ["steady"] * 4


def test_a_password_never_shows():
    said = cli("runs", "--db", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/evals").stderr
    assert ("hunter2" in said, "can't be used" in said) == (False, True)
