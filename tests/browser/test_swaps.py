"""Churn, the anchor and branches, on the pages."""

from playwright.sync_api import expect

from tests.browser.steps import choose, fill, go_to, photograph, press, sees, settle
from tests.integration.gate.test_anchor import step, two_steps_on
from tests.integration.gate.test_churn import OLD, UNEVEN, gated
from tests.integration.monitoring.test_branches import git
from tests.support.programs import cli_json, dashboard


def test_a_fall_within_churn_is_named_and_can_be_made_to_block(page, workspace):
    release = gated(workspace, OLD, UNEVEN)
    with dashboard() as address:
        page.goto(f"{address}/releases?release={release.release}")
        sees(page, "but cases changed both ways")
        expect(page.get_by_role("link", name="s=0, task: within churn")).to_be_visible()
        photograph(page, "release-within-churn")
        page.goto(f"{address}/gate?view=thresholds")
        choose(page, "A fall within churn", "block")
        sees(page, "1 of the last 1 release would be decided otherwise")
        photograph(page, "thresholds-churn")
        press(page, "Save")
        sees(page, "Saved.")
    saved = cli_json("thresholds", "tiny")["gate"]
    assert (saved["churn"], saved["repeats"]) == ("block", "auto")


def test_creep_on_a_branch_is_found_by_its_filter_and_accepted_once(page, workspace):
    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "first")
    two_steps_on(workspace)
    git("checkout", "-b", "<b>try</b>")
    step(workspace, 3)
    with dashboard() as address:
        page.goto(address)
        sees(page, "On other branches")
        expect(page.locator(".headline")).to_contain_text("Passed")
        photograph(page, "overview-branches")
        go_to(page, "Drift")
        choose(page, "Branch", "<b>try</b>")
        photograph(page, "drift-branch")
        go_to(page, "Releases")
        fill(page, "Commit", "none")
        sees(page, "No release is of that branch and commit.")
        fill(page, "Commit", "")
        choose(page, "Branch", "the main line")
        expect(page.locator(".headline")).to_contain_text("Passed")
        choose(page, "Branch", "<b>try</b>")
        sees(page, "Win the loss back, or press")
        photograph(page, "release-creep")
        settle(page)
        page.get_by_role("button", name="Make the baseline the anchor").dblclick()
        expect(page.locator(".headline")).to_contain_text("Passed")
    assert (len(workspace.releases()), len(cli_json("baseline", "list", "tiny")["baselines"])) == (
        4,
        4,
    )
