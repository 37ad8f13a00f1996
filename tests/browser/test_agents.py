"""An agent's skipped call, as the pages show it."""

from playwright.sync_api import expect

from tests.browser.steps import photograph, sees
from tests.integration.targets.test_conversations import AGENT
from tests.support.programs import dashboard


def test_the_release_marks_the_step_that_the_candidate_skipped(page, workspace):
    release = workspace.gate(AGENT, baseline="v1", target="v2")
    with dashboard() as address:
        page.goto(f"{address}/releases?release={release.release}")
        sees(page, "They part here: Baseline calls refund.")
        page.get_by_text("They part here").first.scroll_into_view_if_needed()
        photograph(page, "agent-release")
        page.goto(f"{address}/runs?run={release.baseline.run}&slice=intent%3Dcancel")
        page.locator("summary.case-row").first.click()
        expect(page.locator("details.case[open]")).to_contain_text("refund")
        photograph(page, "agent-run")
