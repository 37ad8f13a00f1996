"""The ways to a wrong pass that lie in the pages."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.steps import fill, photograph, press, sees, settle
from tests.integration.gate.test_edits import BOT, edit, with_first
from tests.support.programs import cli_json, dashboard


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
