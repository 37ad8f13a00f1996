"""A light is green only on evidence, and a stop shows wherever its verdict does."""

from pathlib import Path
from zipfile import ZipFile

import pytest

from slicewatch import RunStopped, Workspace, monitoring, suites
from slicewatch.monitoring import alerts
from slicewatch.releases.view import ReleaseView
from tests.compat.test_stores import unpack
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, sql
from tests.support.receiver import receiver
from tests.support.sliced import Bot, sliced_cases, write_sliced


@pytest.fixture
def gate(workspace):
    Bot.fail([])
    workspace.pin_baseline(write_sliced(sliced_cases(2, 30)), target="t")

    def gate_failing(cases, **options):
        Bot.fail(cases)
        return workspace.gate("suite.yaml", target="t", **options)

    return gate_failing


def quality(suite="tiny"):
    found = cli_json("drift", suite, "--kind", "quality", "--days", 36_500)
    return found["lights"][0], found["series"][0]["points"]


def test_a_collapse_in_smoke_is_charted_and_red_until_a_full_pass(gate):
    gate([])
    assert gate(range(60)).layer == "smoke"
    gate([], layer="smoke")
    light, points = quality()
    assert (light["state"], light["detail"].endswith("in smoke")) == ("drifting", True)
    assert [(each["value"], each["layer"]) for each in points] == [(1, "full"), (0, "smoke")]
    gate([])
    assert quality()[0]["state"] == "steady"


def test_the_smoke_stops_of_an_older_store_are_charted_too(monkeypatch):
    saved = unpack("37afa5d.zip", monkeypatch)
    (stop,) = [
        each for each in saved.releases() if (each.layer, each.verdict) == ("smoke", "block")
    ]
    assert stop.release in [each["release"] for each in quality(stop.suite)[1]]


def test_a_stop_that_lies_in_no_cell_is_no_green_light(workspace):
    cases = [case | {"critical": case["id"] == "c0"} for case in sliced_cases(2, 30)]
    Bot.fail([])
    workspace.pin_baseline(write_sliced(cases), target="t")
    Bot.fail([0])
    workspace.gate("suite.yaml", target="t")
    assert quality()[0] | {"figure": ""} == {
        "kind": "quality",
        "state": "drifting",
        "figure": "",
        "detail": "1 critical or replay case broke (c0)",
    }


def test_a_block_after_a_hold_pages_again_and_a_smoke_pass_resolves_nothing(workspace, gate):
    def nightly(rule):
        Bot.play(rule)
        sql(workspace.path, "UPDATE schedule SET next_at = '2000-01-01 00:00:00.000000'")
        cli("jobs", "run-due")

    with receiver() as pager:
        alerts.save_channel(workspace._context, "pager", "pagerduty", pager.address, "key")
        monitoring.schedules.save(workspace._context, "gate", "tiny", target="t")
        nightly(lambda case, turn: case > 5 or 1 / 0)
        for _ in range(2):
            nightly(lambda case, turn: case > 5)
        gate([], layer="smoke")
        cli("jobs", "run-due")
        told = [
            (each.json["event_action"], each.json["payload"]["summary"]) for each in pager.posts
        ]
        assert [(event, "Blocked" in said) for event, said in told] == [
            ("trigger", False),
            ("trigger", True),
        ]
        nightly(lambda case, turn: True)
        assert [each.json["event_action"] for each in pager.posts[2:]] == ["resolve"] * 2


def test_an_override_is_in_junit_and_signed_in_the_bundle(workspace, gate):
    release = workspace.override(gate(range(6)).release, name="lead", reason="Known").release
    cli("releases", release, "--junit", "r.xml")
    assert "Overridden by lead: Known" in Path("r.xml").read_text()
    assert quality()[0]["detail"].endswith("overridden")
    workspace.export_receipt(release, "b.zip", bundle=True)
    assert "It was overridden by lead: Known" in " ".join(
        cli("receipt", "verify", "b.zip").stdout.split()
    )
    with ZipFile("b.zip") as whole, ZipFile("forged.zip", "w") as forged:
        for name in whole.namelist():
            forged.writestr(name, whole.read("receipt.json" if name == "override.json" else name))
    assert not cli_json("receipt", "verify", "forged.zip", status=1)["valid"]


@pytest.mark.parametrize("name", ["README.txt", "__MACOSX/._cases.jsonl"])
def test_a_bundle_with_an_added_file_is_not_valid(workspace, gate, name):
    workspace.export_receipt(gate([]).release, "b.zip", bundle=True)
    with ZipFile("b.zip", "a") as packed:
        packed.writestr(name, "It is all fine.")
    assert name in cli_json("receipt", "verify", "b.zip", status=1)["problems"][0]


def cancelling(when):
    def on_progress(progress):
        if when(progress):
            Workspace().cancel(progress.run)

    return Workspace(on_progress=on_progress)


def test_a_resumed_gate_reports_all_its_calls_and_the_judges_tokens(workspace, provider):
    JudgedSuite(provider)
    provider.answer, answer = lambda call: answer(call) + " " * len(provider.calls), provider.answer
    provider.calls.clear()
    with pytest.raises(RunStopped) as stop:
        cancelling(lambda progress: progress.step == "scoring").gate("suite.yaml", target="t")
    workspace.resume(stop.value.run)
    spent, judged = (
        workspace.releases()[0].spent,
        sum(c.body["model"] == "judge" for c in provider.calls),
    )
    assert (spent.calls, spent.judge_calls, spent.judge_tokens) == (12, judged, 10 * judged)
    assert judged > 0


def test_a_cancelled_promotion_leaves_the_run_as_it_was_and_can_go_on(workspace, gate):
    release = gate([])
    before = workspace.get_run(release.candidate.run)
    with pytest.raises(RunStopped, match="as it was"):
        cancelling(lambda p: p.step == "scoring" and p.total).promote(release.release)
    assert workspace.get_run(before.run) == before
    assert workspace.resume(before.run).repeats == 8


def test_regressions_leave_out_archived_cases_and_start_anew_with_a_new_ruler(workspace):
    suite = write_sliced(sliced_cases(1, 4))
    for failing in ([], [0]):
        Bot.fail(failing)
        workspace.run(suite, target="t")
    assert cli_json("regressions")["rows"][0]["drift"] == pytest.approx(1 / 7)
    suites.editing.archive_cases(workspace._context, "tiny", ["c0"])
    (row,) = cli_json("regressions")["rows"]
    assert (row["drift"], row["runs"], row["failed"], row["ruler_changed_at"]) == (0, 6, 0, None)
    Bot.fail([1])
    workspace.run(write_sliced(sliced_cases(1, 4), scorers={"task": "contains"}), target="t")
    (row,) = cli_json("regressions")["rows"]
    assert (row["drift"], row["last"], bool(row["ruler_changed_at"])) == (
        0,
        pytest.approx(2 / 3),
        True,
    )


def test_a_hold_says_its_reason_once(workspace):
    Bot.fail([])
    workspace.pin_baseline(write_sliced(sliced_cases(10, 10)), target="t")
    Bot.play(lambda case, turn: case % 10 > 0 or 1 / 0)
    first, rest = ReleaseView(workspace.gate("suite.yaml", target="t")).causes
    assert ("errors or unscored" in first, rest.startswith("The same goes for")) == (True, True)
