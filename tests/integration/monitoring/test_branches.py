"""Runs know their commit, and a branch leaves the main line alone."""

from pathlib import Path

import pytest

from slicewatch.disk import git as asking
from slicewatch.monitoring import alerts as monitoring_alerts
from slicewatch.store import alerts
from tests.support.programs import cli, cli_json
from tests.support.sliced import Bot, sliced_cases, write_sliced
from tests.support.team import git


@pytest.fixture
def repository(workspace, monkeypatch):
    for name in (*asking._BRANCH_VARIABLES, "CI_DEFAULT_BRANCH"):
        monkeypatch.delenv(name, raising=False)
    write_sliced(sliced_cases(2, 20))
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "first")
    Bot.fail([])
    workspace.pin_baseline("suite.yaml", target="t")


def gate_on(workspace, branch, failing):
    git("checkout", "-B", branch)
    git("commit", "--allow-empty", "-m", f"on {branch}")
    Bot.fail(failing)
    return workspace.gate("suite.yaml", target="t")


def test_a_run_records_its_commit_branch_and_changes(workspace, repository):
    said = cli_json("gate", "suite.yaml", "-t", "t")["git"]
    assert said == {
        "commit": git("rev-parse", "HEAD"),
        "branch": "main",
        "dirty": False,
        "main_line": True,
    }
    Path("cases.csv").write_text(Path("cases.csv").read_text() + "\n")
    assert workspace.run("suite.yaml", target="t").git.dirty


def test_no_repository_no_commit_and_an_ignored_folder_record_nothing():
    assert asking.state_of(Path()) is None
    git("init")
    assert asking.state_of(Path()) is None
    git("commit", "--allow-empty", "-m", "first")
    Path(".gitignore").write_text("scratch/\n")
    Path("scratch").mkdir()
    assert (asking.state_of(Path("scratch")), asking.state_of(Path()).dirty) == (None, False)


def test_a_detached_head_takes_its_branch_from_ci_or_its_history(repository, monkeypatch):
    git("checkout", "--detach")
    assert (asking.state_of(Path()).branch, asking.state_of(Path()).main_line) == (None, True)
    git("commit", "--allow-empty", "-m", "a merge to try")
    assert not asking.state_of(Path()).main_line
    monkeypatch.setenv("GITHUB_HEAD_REF", "fix")
    assert (asking.state_of(Path()).branch, asking.state_of(Path()).main_line) == ("fix", False)
    monkeypatch.setenv("SLICEWATCH_MAIN_BRANCH", "fix")
    assert asking.state_of(Path()).main_line


def test_lights_and_charts_are_the_main_lines_unless_a_branch_is_named(workspace, repository):
    main, side = gate_on(workspace, "main", []), gate_on(workspace, "try", range(8))

    def drift(*options):
        found = cli_json("drift", "tiny", "--kind", "quality", *options)
        return found["lights"][0]["state"], [p["release"] for p in found["series"][0]["points"]]

    assert drift() == ("steady", [main.release])
    assert (
        drift("--branch", "try")
        == drift("--commit", side.git.commit[:7])
        == ("drifting", [side.release])
    )
    assert [each.release for each in workspace.releases(branch="main")] == [main.release]
    assert workspace.releases(commit="%") == []
    assert f"try @ {side.git.commit[:8]}" in cli("releases", "--branch", "try").stdout


def test_a_branch_neither_ends_nor_opens_the_main_lines_alert(workspace, repository):
    store = workspace._context
    monitoring_alerts.after_scheduled_gate(store, gate_on(workspace, "main", range(8)))
    (opened,) = alerts.open_alerts(store)
    monitoring_alerts.after_scheduled_gate(store, gate_on(workspace, "fix", []))
    monitoring_alerts.review(store)
    assert alerts.open_alerts(store) == [opened]
    gate_on(workspace, "main", [])
    monitoring_alerts.review(store)
    assert alerts.open_alerts(store) == []
