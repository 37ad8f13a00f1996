import os
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import download, photograph, press, sees, switch_to, upload
from tests.support.files import echo_cases, write_recorded_suite
from tests.support.programs import cli, dashboard, public_data

MARKUP = '<img src="http://127.0.0.1/beacon"><script>fetch("/beacon")</script>'


def test_the_report_is_one_file_that_asks_for_nothing_and_prints(page):
    primes = public_data("primes") / "suite.yaml"
    cases = echo_cases(8, **{"tag:kind": MARKUP})
    old, new = ({c["id"]: answer or c["q"] for c in cases} for answer in (None, MARKUP))
    targets = {"march": {"recorded": "old.csv"}, "june": {"recorded": "new.csv"}}
    own = write_recorded_suite(cases, old, new, targets=targets)
    cli("gate", primes, own, "absent.yaml", "-t", "june", "--baseline", "march", "--html", "r.html")
    requests = []
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(Path("r.html").absolute().as_uri())
    sees(page, "Blocked: task fell 47 points on kind=composite")
    sees(page, "absent.yaml was not gated")
    sees(page, "the model can't be verified")
    sees(page, MARKUP)
    expect(page.locator("main").nth(1).locator("article")).to_have_count(20)
    assert requests == [page.url]
    folder = Path(os.environ.get("SLICEWATCH_TEST_SCREENSHOTS", "."))
    page.screenshot(path=folder / "report.png")
    assert page.pdf(path=folder / "report.pdf").startswith(b"%PDF")


def test_browse_the_log_and_verify_a_downloaded_bundle(page, workspace):
    cases = echo_cases(8)
    suite = write_recorded_suite(cases, {c["id"]: c["q"] for c in cases}, {"c0": "no"})
    workspace.pin_baseline(suite, target="old")
    workspace.override(workspace.gate(suite, target="new").release, name="lead", reason=MARKUP)
    release = workspace.gate(suite, target="old").release
    with dashboard() as address:
        page.goto(f"{address}/audit")
        sees(page, "none of its 4 events")
        sees(page, MARKUP)
        photograph(page, "audit-log")
        page.get_by_role("link", name=release).click()
        press(page, "Download")
        assert "Passed: no slice" in download(page, "Report as HTML")[1]
        with page.expect_download() as started:
            press(page, "Evidence bundle")
        started.value.save_as("bundle.zip")
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Receipt", exact=True).click()
        press(page, "Verify all receipts")
        sees(page, "The chain of 2 receipts is signed")
        press(page, "Reproduce")
        press(page, "Run it again")
        sees(page, "Reproduced: every")
        photograph(page, "audit-receipt")
        switch_to(page, "Verify a file")
        upload(page, "bundle.zip")
        sees(page, f"Valid: {release}")
        photograph(page, "audit-verify")
