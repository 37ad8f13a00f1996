"""Where a page used to leave its user with nothing to do."""

import re
import time
from pathlib import Path

from playwright.sync_api import expect

from slicewatch import jobs, store
from tests.browser.steps import choose, go_to, open_link, photograph, press, sees, settle, switch_to
from tests.browser.test_compare import pick
from tests.support.files import echo_cases, write_suite
from tests.support.programs import SLICEWATCH, answers, dashboard, free_port, running, wait_until
from tests.support.provider import Answer
from tests.support.sliced import Bot, sliced_cases, write_sliced


def test_a_model_that_hangs_starves_no_other_and_stops_no_download(page, workspace, provider):
    ctx = workspace._context
    provider.answer = lambda call: Answer(
        f"not {call.prompt}", delay=600 * (call.body["model"] == "hangs")
    )
    store.providers.save(ctx, "lab", None, f"{provider.address}/v1", None, 2, 0, 3)
    targets = {name: {"model": f"lab/{name}"} for name in ("hangs", "works")}
    with dashboard(write_suite(echo_cases(30), targets=targets)) as address:
        page.goto(f"{address}/compare")
        pick(page, "hangs", "works")
        press(page, "Compare")
        so_far = page.get_by_role("table", name="Entries so far")
        expect(so_far.get_by_role("row", name="works")).to_contain_text("30 / 30")
        sees(page, "A call got no answer within 3 s")
        photograph(page, "side-by-side-hanging")

        go_to(page, "Goldens")
        switch_to(page, "Export")
        page.route("**/media/*.zip*", lambda route: (time.sleep(3), route.continue_()))
        with page.expect_download() as started:
            press(page, "Download the suite")
        assert Path(started.value.path()).read_bytes().startswith(b"PK")

        go_to(page, "Runs")
        row = page.get_by_role("table", name="Runs").get_by_role("row", name="hangs")
        expect(row).to_contain_text("running")
        workspace.cancel(jobs.lifecycle.active(ctx)[0].job)
        expect(row).to_contain_text("cancelled")

        open_link(page, f"{address}/goldens?case=c0")
        colour = "each => getComputedStyle(each).getPropertyValue('--tone')"
        tones = [page.locator(each).first.evaluate(colour) for each in (".words ins", ".badge.bad")]
        assert tones[0] == tones[1]


def test_the_answer_is_on_the_first_screen_and_back_keeps_the_filters(page, workspace):
    Bot.fail([])
    workspace.pin_baseline(write_sliced(sliced_cases(14, 10)), target="t")
    Bot.fail(range(130, 140))
    workspace.gate("suite.yaml", target="t")
    page.set_viewport_size({"width": 1366, "height": 768})
    with dashboard() as address:
        page.goto(f"{address}/releases")
        expect(page.get_by_role("link", name="s=13, task: regressed")).to_be_in_viewport(ratio=1)
        go_to(page, "Drift")
        choose(page, "Period", "Last 7 days")
        choose(page, "Dimension", "task")
        page.locator(".js-plotly-plot .point").first.click(force=True)
        sees(page, "Blocked: task fell")
        page.go_back()
        expect(page).to_have_url(re.compile(r"/drift\?days=7&dimension=task"))
        settle(page)
        expect(page.get_by_role("combobox", name="Period")).to_have_value("Last 7 days")

        page.set_viewport_size({"width": 390, "height": 844})
        for name in ("", "releases"):
            page.goto(f"{address}/{name}")
            expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
            overflow = page.get_by_test_id("stMain").evaluate("m => m.scrollWidth - m.clientWidth")
            assert overflow == 0


def test_the_server_ends_with_its_command_even_after_kill_9():
    port = free_port()
    with running([*SLICEWATCH, "ui", "--no-browser", "--port", port]) as command:
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/_stcore/health"))
        command.kill()
        wait_until(lambda: not answers(f"http://127.0.0.1:{port}/_stcore/health"), 20)
