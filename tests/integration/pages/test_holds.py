"""A hold that a person ends on the release's page."""

import re
from pathlib import Path

from slicewatch.model.run import MAIN_LINE
from tests.integration.gate.test_anchor import step, two_steps_on
from tests.integration.gate.test_edits import BOT, edit, with_first
from tests.integration.pages.app import field, press, text, visit
from tests.support.programs import cli_json
from tests.support.team import git


def headline(app):
    return re.sub("<.*?>", "", text(app).split('class="headline', 1)[1]).split(">", 1)[1].strip()


def test_creep_on_a_branch_is_found_by_its_filter_and_accepted_once(workspace):
    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "first")
    two_steps_on(workspace)
    git("checkout", "-b", "<b>try</b>")
    held = step(workspace, 3)
    app = visit("overview")
    assert ("On other branches" in text(app), headline(app)[:6]) == (True, "Passed")
    assert "<b>try</b>" in field(visit("drift").selectbox, "Branch").options

    app = visit("releases")
    field(app.text_input, "Commit").set_value("none").run()
    assert "No release is of that branch and commit." in text(app)
    field(app.text_input, "Commit").set_value("").run()
    field(app.selectbox, "Branch").set_value(MAIN_LINE).run()
    assert headline(app).startswith("Passed")
    field(app.selectbox, "Branch").set_value("<b>try</b>").run()
    assert "Win the loss back, or press" in text(app)
    second_tab = visit("releases", release=held.release)
    press(second_tab, "Accept the loss so far")
    assert headline(press(press(app, "Accept the loss so far"), "Accept it")).startswith("Passed")
    press(second_tab, "Accept it")
    assert len(workspace.releases()) == len(cli_json("baseline", "list", "tiny")["baselines"]) == 4


def test_edits_are_shown_case_by_case_and_accepted_once(workspace):
    Path("bot.py").write_text(BOT)
    workspace.pin_baseline(edit(), target="old", repeats=3)
    workspace.gate("suite.yaml", target="new")
    expected = "![x](http://127.0.0.1/beacon)"
    cases = with_first(9, lambda case: case | {"expected": expected})[6:]
    held = workspace.gate(edit(cases), target="new")
    app = visit("releases", release=held.release)
    said = " ".join(re.sub("<.*?>", " ", text(app)).split())
    for each in ("To end the hold: Undo the edits", "c0 removed", "100.0 → 0.0", expected):
        assert each in said
    assert "Give your name" in text(press(app, "Accept 9 edits and decide again"))
    for tab in (app, visit("releases", release=held.release)):
        tab.text_input(f"name-accept-{held.release}").set_value("lead")
        tab.text_area(f"reason-accept-{held.release}").set_value("Out of scope")
        said = text(press(tab, "Accept 9 edits and decide again"))
        assert "Passed, though it was blocked 1 time before" in said
        assert "accepted by lead" in said
    assert len(workspace.releases()) == 3
    assert len(cli_json("log", "--action", "accept")["events"]) == 1
