import csv
import io
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import choose, download, fill, go_to, photograph, press, sees, settle
from tests.browser.steps import switch_to as switch
from tests.support.banking import GROWING, Banking
from tests.support.programs import dashboard


def upload(page, path):
    settle(page)
    page.locator("input[type=file]").set_input_files(path)
    sees(page, Path(path).name)


def test_a_growing_intent_holds_the_gate_until_it_is_backfilled(page, workspace, provider):
    banking = Banking()
    suite = banking.suite(provider)
    workspace.pin_baseline(suite, target="t", repeats=2)
    workspace.import_traces(suite, banking.traffic("spring.csv", 100, 0.01, days_ago=60))
    with dashboard() as address:
        page.goto(f"{address}/traces?view=import")
        upload(page, banking.traffic("now.csv", 200, 0.12))
        photograph(page, "traces-import")
        page.get_by_test_id("stFormSubmitButton").get_by_text("Import").click()
        sees(page, "Imported 200 traces")
        sees(page, f"Backfill is due: intent={GROWING} is 8.3% of traffic but 1.0%")
        held = workspace.gate(suite, target="t", layer="replay")
        page.goto(f"{address}/releases?release={held.release}")
        sees(page, "Held in replay")
        photograph(page, "release-held-in-replay")
        page.get_by_role("link", name="Backfill on Traces").click()
        page.get_by_role("link", name="Review cases to backfill").click()
        sees(page, "untick what does not belong")
        photograph(page, "traces-backfill")
        press(page, "Add 50 cases")
        sees(page, "The golden set covers every large slice")

        switch(page, "Traces")
        page.locator("summary").first.click()
        photograph(page, "traces-list")
        page.get_by_role("link", name="Record an incident").first.click()
        fill(page, "What went wrong", "![](http://127.0.0.1/beacon) <b>wrong</b>")
        press(page, "Record it")
        sees(page, "<b>wrong</b>")
        photograph(page, "traces-incidents")
        press(page, "Make it a case")
        sees(page, "✓ covered")
    assert workspace.gate("tiny", target="t", layer="replay").verdict == "pass"


def test_the_demo_shows_four_kinds_of_drift_and_explains_its_block(page):
    with dashboard(verb="demo") as address:
        page.goto(address)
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
