"""The demo takes a while to build, so one build is checked in every way."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from slicewatch.frontends.demo import DEFAULT_STORE, SUITE
from slicewatch.suites.suite_file import read_suite_file
from tests.browser.steps import (
    choose,
    download,
    fill,
    go_to,
    open_link,
    photograph,
    press,
    press_twice,
    sees,
    settle,
    switch_to,
)
from tests.support.installing import installed_command
from tests.support.programs import cli, cli_json, dashboard, stored_bytes

DEMO = ["--db", DEFAULT_STORE]


@pytest.mark.xdist_group("cosine")
@pytest.mark.timeout(900)
def test_the_installed_demo_shows_four_kinds_of_drift_from_an_encrypted_store(
    page, tmp_path, monkeypatch
):
    command = installed_command(tmp_path)
    start_a_suite_and_report_on_it(command)
    monkeypatch.setenv("SLICEWATCH_DB_KEY", "a long passphrase")
    monkeypatch.setenv("SLICEWATCH_DB", "mine.db")
    with dashboard(verb="demo", command=command, seconds=300) as address:
        assert not Path("mine.db").exists()
        check_the_story()
        page.goto(address)
        sees(page, "Sample data")
        follow_the_drift_to_its_cause(page)
        launch_and_drill_down(page)
        # The primary colour shows that the theme was packaged too.
        assert "79, 70, 229" in page.get_by_role("radio", name="Past release").evaluate(
            "button => getComputedStyle(button).color"
        )
        close_the_loop(page)
    assert "topic=error-codes" in cli("demo", "--no-ui", command=command).stdout
    assert cli_json("demo", "--no-ui")["verdict"] == "block"
    assert cli_json("gate", "support-desk", "-t", "v3", *DEMO)["verdict"] == "pass"
    # Last, since closing the store's files drops the locks of this process's open connections.
    texts = ("{{question}}", read_suite_file(SUITE).cases[0].text)
    assert not any(text.encode() in stored_bytes() for text in texts)


def start_a_suite_and_report_on_it(command):
    assert cli("init", "mine", command=command).returncode == 0
    gate = "gate mine/suite.yaml -t next --baseline current --html r.html --db starter.db"
    assert cli(*gate.split(), command=command).returncode == 1
    assert "billing" in Path("r.html").read_text()


def check_the_story():
    (swap,) = cli_json("releases", "--suite", "support-quotes", *DEMO)["releases"]
    assert (swap["verdict"], any(cell["reserve_cases"] for cell in swap["cells"])) == ("pass", True)
    newest = cli_json("releases", *DEMO)["releases"][0]["release"]
    release = cli_json("releases", newest, *DEMO)
    task = {cell["slice"]: cell for cell in release["cells"] if cell["dimension"] == "task"}
    regressed = [cell["slice"] for cell in release["cells"] if cell["status"] == "regressed"]
    assert (release["verdict"], task["all"]["status"]) == ("block", "improved")
    assert regressed == ["topic=error-codes"]
    states = {each["judge"]: each["state"] for each in cli_json("judges", "list", *DEMO)["judges"]}
    assert (states["key-fact"], states["thorough"]) == ("trusted", "retired")
    sets = cli_json("audit", "list", *DEMO)["audit_sets"]
    assert [(each["settled"], each["model_labelled"]) for each in sets] == [(0, False), (130, True)]
    suite = read_suite_file(SUITE)
    assert len(suite.cases) >= 200
    assert {case.bucket for case in suite.cases} == {"production", "adversarial", "edge", "replay"}
    assert {"language=en", "language=it"} < suite.slices.keys()


def follow_the_drift_to_its_cause(page):
    of_the_agent = ["✗ drifting"] + ["○ no data"] * 3
    of_the_swap = ["✓ steady", "✓ steady", "○ no data", "✗ drifting"]
    lights = ["✗ drifting", "✗ drifting", "? watch", "✗ drifting", *of_the_agent, *of_the_swap]
    expect(page.locator(".light .badge")).to_have_text(lights)
    sees(page, "An incident has had no case for 48 hours")
    photograph(page, "overview")
    page.locator("a.light", has_text="Score on traffic").first.click()
    expect(page.locator("b.clip").first).to_be_visible()
    photograph(page, "drift-production")
    for kind, title, worst in [
        ("judge", "Judge against labels", "thorough"),
        ("coverage", "Traffic without cases", "topic=subscriptions"),
    ]:
        page.get_by_role("link", name=title).click()
        expect(page.locator("b.clip").first).to_have_text(worst)
        photograph(page, f"drift-{kind}")
    page.get_by_role("link", name="Worst slice").click()
    expect(page.locator("b.clip").first).to_have_text("topic=error-codes")
    photograph(page, "drift-quality")
    choose(page, "Dimension", "task")
    choose(page, "Tag", "topic")
    rows = list(csv.DictReader(io.StringIO(download(page, "CSV")[1])))
    assert (len(rows), rows[5]["moved"]) == (6 * 6, "model retrieval")
    page.locator(".js-plotly-plot").first.locator(".points .point").last.click(force=True)
    sees(page, "Blocked: task fell")
    press(page, "Explain the change")
    sees(page, "on the slices that fell: 640 calls")
    press_twice(page, "Run the combinations")
    sees(page, "The retrieval explains")
    assert [job["kind"] for job in cli_json("jobs", "list", *DEMO)["jobs"]].count("explain") == 1
    page.get_by_text("The retrieval explains").scroll_into_view_if_needed()
    photograph(page, "release-explained")
    go_to(page, "Traces")
    sees(page, "Backfill is due: topic=subscriptions")
    photograph(page, "traces-coverage")


def launch_and_drill_down(page):
    go_to(page, "Runs")
    choose(page, "Target", "v3")
    press(page, "Launch")
    sees(page, "Passed: no slice regressed")
    choose(page, "Target", "v2")
    press(page, "Launch")
    sees(page, "Blocked: task fell")
    settle(page)
    page.get_by_role("link", name="See why").click()

    page.get_by_role("link", name="topic=billing, task: improved").click()
    sees(page, "topic=billing · task")
    page.get_by_role("link", name="topic=error-codes, task: regressed").click()
    sees(page, "topic=error-codes · task")
    case = page.locator("details.case").filter(has_text="E14 is blinking")
    baseline, candidate = (case.locator(".inside > .facts").nth(side) for side in (1, 2))
    expect(baseline).to_contain_text("the drip tray is out")
    expect(candidate).to_contain_text("Standard delivery")
    expect(page.locator(".heat .span")).to_have_count(9)
    sees(page, "+ embedder: word pieces, digits dropped")

    page.go_back()
    sees(page, "topic=billing · task")
    page.reload()
    sees(page, "topic=billing · task")
    press(page, "Download")
    name, content = download(page, "Release as JSON")
    assert f"release={name.removesuffix('.json')}" in page.url
    assert json.loads(content)["verdict"] == "block"
    assert "err-14-en3,task,broken" in download(page, "Changed cases as CSV")[1]


def close_the_loop(page):
    page.keyboard.press("Escape")
    page.get_by_role("link", name="what the broken cases have in common").click()
    sees(page, "fall into 1 pattern")
    photograph(page, "failures-patterns")
    press_twice(page, "Tag it")
    sees(page, "It is gated from now on.")
    patterns = page.url

    page.get_by_role("link", name="Review them").first.click()
    sees(page, "Case 1 of")
    settle(page)
    page.keyboard.type("cwrong article\n")
    expect(page.get_by_role("button", name="wrong article")).to_be_visible()
    settle(page)
    page.keyboard.press("j")
    sees(page, "Case 2 of")
    settle(page)
    page.keyboard.type("1nlooks 1 like E52\n")
    counts = page.get_by_role("table", name="Categories")
    expect(counts.get_by_role("row", name="wrong article")).to_contain_text("22")
    page.reload()
    expect(page.get_by_label("Note", exact=True)).to_have_value("looks 1 like E52")
    settle(page)
    page.keyboard.press("w")
    fill(page, "Expected", "the machine")
    photograph(page, "failures-review")
    press_twice(page, "Save the case")
    sees(page, "Mended err-")

    switch_to(page, "Rescore")
    choose(page, "Scorer", "exact")
    press(page, "Try it on the stored answers")
    sees(page, "would flip")
    photograph(page, "failures-rescore")

    open_link(page, patterns)
    page.get_by_role("link", name="Draft more like these").click()
    press_twice(page, "Make drafts")
    sees(page, "20 drafts to review")
    photograph(page, "goldens-drafts")
    page.get_by_role("button", name="Reject", exact=True).first.dblclick()
    sees(page, "19 drafts to review")
    press_twice(page, "Accept these 15")
    sees(page, "4 drafts to review")
    switch_to(page, "Flaws")
    sees(page, "It needs")
    photograph(page, "goldens-lint")

    go_to(page, "Runs")
    choose(page, "Target", "v2")
    before = page.url
    press(page, "Launch")
    expect(page).not_to_have_url(before)
    settle(page)
    page.get_by_role("link", name="See why").click()
    expect(page.get_by_role("link", name=re.compile("pattern=.*task: regressed"))).to_be_visible()
