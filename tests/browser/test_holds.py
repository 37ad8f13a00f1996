"""From a held release to a verdict, in the browser alone."""

from playwright.sync_api import expect

from tests.browser.steps import open_link, photograph, press, press_twice, sees, settle, upload
from tests.integration.gate.test_reserve import write_traces
from tests.support.programs import CHECKOUT, dashboard
from tests.support.styled import write_styled
from tests.support.swapped import write_swap


def test_traces_in_the_reserve_settle_a_doubtful_slice(page, workspace, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT), prepend=":")
    workspace.pin_baseline(suite := write_swap(), target="old")
    held = workspace.gate(suite, target="worse").release
    with dashboard() as address:
        page.goto(f"{address}/releases?release={held}")
        sees(page, "About 130 more cases would tell")
        press(page, "Import traces")
        upload(page, write_traces())
        press(page, "Import")
        sees(page, "540")
        open_link(page, f"{address}/releases?release={held}")
        photograph(page, "held-for-cases")
        press(page, "Take 300 traces into the reserve")
        press_twice(page, "Ask and decide again")
        page.get_by_role("link", name="See why").first.click()
        sees(page, "From the reserve")
        photograph(page, "settled-by-the-reserve")
    assert [each.verdict for each in workspace.releases()] == ["block", "hold"]


def test_a_spot_check_shows_the_loss_that_the_judge_hid(page, workspace, provider):
    held = workspace.gate(write_styled(provider), target="bluffer").release
    with dashboard() as address:
        page.goto(f"{address}/releases?release={held}")
        photograph(page, "held-for-labels")
        press_twice(page, "Label the answers")
        for number in range(1, 81):
            expect(page.get_by_text(f"{number} of 80").first).to_be_visible()
            page.keyboard.press(str(page.get_by_text("[right]").count()))
        photograph(page, "spot-check-labelled")
        settle(page)
        press(page, "Decide the release with these labels")
        sees(page, "Blocked: people rate task")
        photograph(page, "blocked-by-labels")
