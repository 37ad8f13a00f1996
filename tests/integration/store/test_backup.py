from pathlib import Path

import pytest

from slicewatch import Workspace, admin
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import SLICEWATCH, cli, cli_json, running, sql, stored_bytes, wait_until
from tests.support.provider import Answer

KEY = "it's a long passphrase"


@pytest.fixture
def suite():
    return write_recorded_suite(echo_cases(1), {"c0": "q0"}, {"c0": "q0"}, prompt="Secret {{q}}")


def gate(suite):
    return cli_json("gate", suite, "--target", "new", "--baseline", "old", command=SLICEWATCH)


def test_a_store_is_encrypted_backed_up_and_decrypted(suite, monkeypatch):
    release = gate(suite)["release"]
    assert b"Secret" in stored_bytes()
    assert "Set SLICEWATCH_DB_KEY" in cli("store", "encrypt").stderr
    monkeypatch.setenv("SLICEWATCH_DB_KEY", KEY)
    assert cli("store", "encrypt").returncode == 0
    assert cli("backup", ".slicewatch/copy", command=SLICEWATCH).returncode == 0
    assert b"Secret" not in stored_bytes()
    monkeypatch.setenv("SLICEWATCH_DB_KEY", "another long passphrase")
    assert "does not open it" in cli("runs").stderr
    monkeypatch.setenv("SLICEWATCH_DB_KEY", KEY)
    assert cli("restore", ".slicewatch/copy", "--db", "second.db").returncode == 0
    assert b"Secret" not in Path("second.db").read_bytes()
    assert cli("store", "decrypt").returncode == 0
    monkeypatch.delenv("SLICEWATCH_DB_KEY")
    assert sql(".slicewatch/slicewatch.db", "PRAGMA journal_mode") == [("wal",)]
    assert cli_json("receipt", "verify")["receipt"]["release_id"] == release
    assert "is not set" in cli("runs", "--db", "second.db").stderr


def test_opening_an_encrypted_store_twice_loses_no_write(suite, monkeypatch):
    monkeypatch.setenv("SLICEWATCH_DB_KEY", KEY)
    first = Workspace()
    first.run(suite, target="new")
    Workspace().run(suite, target="new")
    first.run(suite, target="new")
    assert len(cli_json("runs", command=SLICEWATCH)["runs"]) == 3


def test_a_store_in_use_is_not_encrypted(workspace, suite, monkeypatch):
    workspace.run(suite, target="new")
    monkeypatch.setenv("SLICEWATCH_DB_KEY", KEY)
    assert "is in use" in cli("store", "encrypt", command=SLICEWATCH).stderr
    assert len(workspace.runs()) == 1


def test_a_backup_during_a_run_is_whole_and_resumes(workspace, provider):
    provider.answer = lambda call: Answer(
        call.prompt, delay=0 if len(provider.calls) <= 20 else 600
    )
    suite = write_suite(echo_cases(30), targets={"t": provider.target(deterministic=True)})
    with running([*SLICEWATCH, "run", suite, "--target", "t"]):
        wait_until(lambda: len(provider.calls) == 30 and workspace.runs()[0].samples == 20)
        assert cli("backup", "during.backup").returncode == 0
        assert "is running" in cli("restore", "during.backup").stderr
    assert "replaces nothing" in cli("backup", "during.backup").stderr
    provider.answer = lambda call: call.prompt
    workspace.run(suite, target="t")
    kept = cli_json("restore", "during.backup")["kept"]
    (run,) = workspace.runs()
    assert (run.status, run.samples, len(Workspace(kept).runs())) == ("interrupted", 20, 2)
    assert workspace.resume(run.run).passed == 30


def test_a_damaged_backup_restores_nothing(workspace, suite):
    workspace.run(suite, target="new")
    cli("backup", "good")
    Path("cut").write_bytes(Path("good").read_bytes()[: 4096 * 10])
    Path("empty").touch()
    for name in ("cut", "empty", "cases.csv", "absent"):
        assert cli("restore", name).returncode == 2
    assert len(workspace.runs()) == 1


def test_a_restore_brings_no_token_back_and_follows_the_advice_on_a_damaged_store(suite):
    cli("run", suite, "--target", "new", command=SLICEWATCH)
    cli("tokens", "create", "ci", command=SLICEWATCH)
    for words in (["backup", "good"], ["tokens", "revoke", "ci"], ["restore", "good"]):
        assert cli(*words, command=SLICEWATCH).returncode == 0
    store = Path(".slicewatch/slicewatch.db")
    assert sql(store, "SELECT revoked_at IS NOT NULL FROM token") == [(1,)]
    whole = store.read_bytes()
    store.write_bytes(whole[:4096] + b"x" * (len(whole) - 4096))
    assert "Move it aside" in cli("restore", "good", command=SLICEWATCH).stderr
    store.rename("damaged")
    assert cli("restore", "good").returncode == 0
    assert len(Workspace().runs()) == 1


def test_a_backup_can_be_had_as_a_download(workspace):
    workspace._context.open()
    assert admin.api.backup_content(workspace._context).startswith(b"SQLite format 3")
