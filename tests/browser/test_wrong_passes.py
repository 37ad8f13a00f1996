"""The ways to a wrong pass that lie in the pages."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from slicewatch import RunStopped
from tests.browser.steps import fill, photograph, press, sees, settle
from tests.integration.gate.test_edits import BOT, CASES, TARGETS, edit, with_first
from tests.support.files import write_suite
from tests.support.programs import cli, cli_json, dashboard, wait_until


@pytest.fixture
def blocked(workspace):
    Path("bot.py").write_text(BOT)
    workspace.pin_baseline(edit(), target="old", repeats=3)
    return workspace.gate("suite.yaml", target="new")


def test_edits_are_shown_case_by_case_and_accepted_once(page, workspace, blocked):
    expected = "![x](http://127.0.0.1/beacon)"
    cases = with_first(9, lambda case: case | {"expected": expected})[6:]
    held = workspace.gate(edit(cases), target="new")
    with dashboard() as address:
        page.goto(f"{address}/releases?release={held.release}")
        sees(page, "To end the hold: Undo the edits")
        rows = page.get_by_role("table", name="Edits since the pin").get_by_role("row")
        expect(rows.nth(1)).to_contain_text("c0 removed")
        expect(rows.nth(1)).to_contain_text("1.00 → 0.00")
        sees(page, expected)
        photograph(page, "release-edits")
        press(page, "Accept 9 edits")
        sees(page, "Give your name")
        fill(page, "Your name", "lead")
        fill(page, "Reason", "Out of scope")
        settle(page)
        page.get_by_role("button", name="Accept 9 edits").dblclick()
        sees(page, "Passed, though it was blocked 1 time before")
        page.get_by_text(re.compile(r"^\d+ notes$")).click()
        sees(page, "accepted by lead")
        photograph(page, "release-edits-accepted")
        page.goto(f"{address}/releases?release={held.release}")
        fill(page, "Your name", "lead")
        fill(page, "Reason", "Again")
        press(page, "Accept 9 edits")
        sees(page, "Passed, though")
    assert len(workspace.releases()) == 3
    assert len(cli_json("log", "--action", "accept")["events"]) == 1


def test_a_blocked_run_a_run_against_itself_a_lowered_cap_and_a_new_baseline(
    page, workspace, blocked
):
    run, first = blocked.candidate.run, blocked.baseline.run
    Path("dear.py").write_text("async def bot(v): return {'output': v['q'], 'cost': 1}")
    write_suite(CASES, targets=TARGETS | {"dear": {"python": "dear:bot", "concurrency": 1}})
    with pytest.raises(RunStopped) as stopped:
        workspace.gate("suite.yaml", target="dear", max_cost=1)
    cli("thresholds", "tiny", "max_calls=100", "--save")
    with dashboard() as address:
        page.goto(f"{address}/releases?view=runs&baseline={run}&candidate={run}")
        sees(page, "A run can't fail against itself")
        expect(page.get_by_role("button", name="Record as a release")).to_have_count(0)

        page.goto(f"{address}/runs?run={run}")
        press(page, "Pin as the baseline")
        sees(page, "nobody overrode it")
        press(page, "Override and pin it")
        sees(page, "Give your name")
        photograph(page, "run-override-to-pin")
        assert cli_json("baseline", "list", "tiny")["baselines"][0]["run"] == first
        fill(page, "Your name", "lead")
        fill(page, "Reason", "Known")
        press(page, "Override and pin it")
        wait_until(lambda: cli_json("baseline", "list", "tiny")["baselines"][0]["run"] == run)
        assert workspace.get_release(blocked.release).override.name == "lead"
        assert workspace.get_run(run).samples == 300 + 100

        workspace.resume(stopped.value.run, max_cost=999, max_calls=999)
        page.goto(f"{address}/releases?release={workspace.releases()[0].release}")
        sees(page, "has been pinned since this gate began")
        press(page, "Decide against the new baseline")
        sees(page, "the total rose 6 points")
    assert workspace.releases()[0].baseline.run == run
