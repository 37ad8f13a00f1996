import csv
import io
import json

from playwright.sync_api import expect

from tests.browser.steps import choose, download, go_to, photograph, press, sees, settle
from tests.support.programs import dashboard


def test_the_demo_shows_four_kinds_of_drift_and_a_launched_run_is_drilled_into(page):
    with dashboard(verb="demo") as address:
        page.goto(address)
        sees(page, "Sample data")
        follow_the_drift_to_its_cause(page)
        launch_and_drill_down(page)


def follow_the_drift_to_its_cause(page):
    expect(page.locator(".light .badge")).to_have_text(["✗ drifting"] * 3 + ["? watch"])
    sees(page, "An incident has had no case for 48 hours")
    photograph(page, "overview")
    page.locator("a.light", has_text="production").click()
    expect(page.locator("b.clip").first).to_be_visible()
    photograph(page, "drift-production")
    for kind, worst in [("judge", "thorough"), ("coverage", "topic=subscriptions")]:
        page.get_by_role("link", name=f"{kind} drift").click()
        expect(page.locator("b.clip").first).to_have_text(worst)
        photograph(page, f"drift-{kind}")
    page.get_by_role("link", name="quality drift").click()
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
    press(page, "Run the combinations")
    sees(page, "The retrieval explains")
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
    page.get_by_role("link", name="Open the release").click()

    page.get_by_role("link", name="topic=billing, task: improved").click()
    sees(page, "topic=billing · task")
    page.get_by_role("link", name="topic=error-codes, task: regressed").click()
    sees(page, "topic=error-codes · task")
    case = page.get_by_role("article").filter(has_text="E14 is blinking")
    baseline, candidate = (case.locator(".answer").nth(side) for side in (0, 1))
    expect(baseline).to_contain_text("the drip tray is out")
    expect(candidate).to_contain_text("Standard delivery")
    expect(page.locator(".js-plotly-plot .errorbar")).to_have_count(9)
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
