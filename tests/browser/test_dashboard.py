import itertools
import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    choose,
    download,
    go_to,
    open_link,
    photograph,
    press,
    press_twice,
    sees,
    settle,
    switch_to,
    upload,
)
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import cli_json, dashboard, wait_until
from tests.support.provider import Answer


def test_a_run_outlives_tab_and_dashboard_and_is_cancelled_and_resumed(page, provider, workspace):
    numbers = itertools.count()
    provider.answer = lambda call: Answer(call.prompt, delay=0 if next(numbers) < 12 else 600)
    suite = write_suite(echo_cases(10), targets={"t": provider.target()})
    with dashboard(suite) as address:
        page.goto(f"{address}/runs")
        sees(page, "No runs yet")
        expect(page.get_by_text("Page not found")).to_have_count(0)
        press(page, "Launch")
        sees(page, "Sampling: 12 of 30")
        page, closed = page.context.new_page(), page
        closed.close()
    with dashboard() as address:
        assert workspace.runs()[0].status == "running"
        page.goto(f"{address}/runs")
        press(page, "Cancel")
        sees(page, "! cancelled")
        provider.answer = lambda call: call.prompt
        press_twice(page, "Resume")
        press(page, "Pin as the baseline")
        sees(page, "This takes 170 calls")
        press(page, "Pin it")
        expect(page.locator(".tag", has_text="baseline")).to_have_count(2)
    assert [(run.status, run.passed) for run in workspace.runs()] == [("finished", 200)]
    assert len(provider.calls) == 200 + 16


def test_any_two_runs_are_compared_and_users_text_stays_text(page, workspace):
    hostile = '![](/beacon.png) <img src="/beacon.png"><script>window.ran=1</script> **b**'
    cases = echo_cases(8, **{"tag:k": hostile, "title": hostile})
    old, new = {case["id"]: case["q"] for case in cases}, {case["id"]: hostile for case in cases}
    targets = {
        "old": {"recorded": "old.csv"},
        hostile: {"recorded": "new.csv", "prompt": hostile + "{{q}}"},
    }
    suite = write_recorded_suite(cases, old, new, name=hostile, targets=targets)
    for target in targets:
        workspace.run(suite, target=target)
    with dashboard() as address:
        page.goto(f"{address}/releases")
        sees(page, "a comparison, not recorded")
        expect(page.locator(".reply .said").nth(1)).to_have_text(hostile)
        sees(page, f"+ {hostile}{{{{q}}}}")
        assert workspace.releases() == []
        choose(page, "Candidate", "old")
        sees(page, "Passed: no slice regressed")
        choose(page, "Candidate", "beacon")
        press(page, "Record as a release")
        wait_until(workspace.releases)
        go_to(page, "Overview")
        expect(page.get_by_role("heading", name=hostile)).to_be_visible()
        go_to(page, "Runs")
        expect(page.locator("summary.case-row").first).to_contain_text(hostile)
        open_link(page, f"{address}/runs?run=![](/beacon.png)")
        sees(page, 'There is no run "![](/beacon.png)"')
        assert page.evaluate("window.ran") is None
        forget_and_delete(page, address, workspace)


def forget_and_delete(page, address, workspace):
    open_link(page, f"{address}/settings?view=cleanup")
    press(page, "Show what would go")
    sees(page, "Give a text of 4")
    page.get_by_role("textbox", name="A text").fill("window.RAN")
    page.keyboard.press("Enter")
    sees(page, "8 cases")
    photograph(page, "settings-forget")
    press_twice(page, "Forget it")
    sees(page, "Gone: 16 answers")
    expect(page.get_by_role("textbox", name="A text")).to_have_value("")
    photograph(page, "settings-forgotten")
    assert len(cli_json("log", "--action", "forget")["events"]) == 1
    go_to(page, "Runs")
    sees(page, "No case matches")
    go_to(page, "Settings")
    switch_to(page, "Clean up")
    sees(page, "Remove one thing for good")
    settle(page)  # the other view has a "Kind" too
    choose(page, "Kind", "Suite")
    choose(page, "Which", "beacon")
    page.get_by_role("button", name="Show what would go").last.click()
    press_twice(page, "Delete it")
    sees(page, re.compile("Gone: .*Stays: 1 signed receipt", re.DOTALL))
    assert workspace.runs() == []


def test_twenty_thousand_samples_are_paged_clipped_and_filtered(page, workspace):
    cases = [case | {"tag:half": n % 2} for n, case in enumerate(echo_cases(2000))]
    outputs = {case["id"]: [case["q"]] * 10 for case in cases}
    outputs["c1"][0] = "needle " + "x" * 2_000_000
    workspace.run(write_recorded_suite(cases, outputs, outputs), target="new")
    rows = page.locator("summary.case-row")
    with dashboard() as address:
        page.goto(f"{address}/runs")
        sees(page, "2,000 cases")
        expect(rows).to_have_count(20)
        assert len(page.content()) < 300_000
        press(page, "Next page")
        expect(rows.first).to_contain_text("c20")
        choose(page, "Slice", "half=1")
        sees(page, "1,000 cases")
        choose(page, "Outcome", "failed")
        expect(rows).to_have_count(1)
        rows.click()
        sees(page, "9 of 10")
        sees(page, "of 2,000,007 characters")
        assert outputs["c1"][0] in download(page, "CSV")[1]
        page.get_by_role("textbox", name="Search").fill("haystack")
        page.keyboard.press("Enter")
        sees(page, "No case matches")
        expect(page).to_have_url(re.compile("slice=half%3D1.*outcome=failed.*q=haystack"))


def test_an_empty_dashboard_says_what_to_do_and_listens_on_loopback_only(page, monkeypatch):
    monkeypatch.setenv("STREAMLIT_SERVER_ADDRESS", "0.0.0.0")
    monkeypatch.setenv("STREAMLIT_BROWSER_GATHER_USAGE_STATS", "true")
    monkeypatch.setenv("HF_HUB_CACHE", "empty")  # a model that is here would be loaded
    with dashboard() as address:
        for name in ("", "releases", "runs"):
            open_link(page, f"{address}/{name}")
            sees(page, "No suite yet")
        # A server bound to every address would answer at this second loopback one too.
        with pytest.raises(OSError):  # noqa: PT011
            socket.create_connection(("127.0.0.2", urlsplit(address).port), timeout=5)
        Path("tests.csv").write_text("q,__expected\nhi,contains: hi\nyo,javascript: true\n")
        go_to(page, "Goldens")
        page.get_by_text("Or move over from promptfoo").click()
        upload(page, "tests.csv")
        press(page, "Move it over")
        sees(page, "Imported 1 case")
        sees(page, "no assertion left is not imported (row 3)")
        go_to(page, "Settings")
        switch_to(page, "Store")
        press(page, "Check everything")
        sees(page, "The audit log is whole")
