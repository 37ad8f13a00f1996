"""The anchor and branches, on the pages."""

from playwright.sync_api import expect

from tests.browser.steps import choose, fill, go_to, photograph, sees, settle
from tests.integration.gate.test_anchor import step, two_steps_on
from tests.integration.monitoring.test_branches import git
from tests.support.programs import cli_json, dashboard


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
