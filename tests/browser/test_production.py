import re

from tests.browser.steps import fill, photograph, press, sees, upload
from tests.browser.steps import switch_to as switch
from tests.support.banking import GROWING, Banking
from tests.support.programs import dashboard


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
        press(page, re.compile(r"Add \d+ cases"))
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
