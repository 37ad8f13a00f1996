import json

import time_machine
from playwright.sync_api import expect

from slicewatch.gate.decide import decide_again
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
    switch_to,
)
from tests.integration.gate.test_gate import two_slices
from tests.support.files import write_suite
from tests.support.programs import dashboard
from tests.support.script import UNSAFE


def test_review_a_stop_preview_thresholds_overrule_and_promote(page, workspace, provider):
    targets = {"t": provider.target(price={"input": 1000, "output": 1000})}
    suite = write_suite(two_slices(10), targets=targets, scorers=UNSAFE, gate={"mode": "warn"})
    workspace.pin_baseline(suite, target="t", repeats=5)
    provider.answer = lambda call: {"q1": "no", "q2": "no", "q3": "no"}.get(
        call.prompt, call.prompt
    )
    dropped = workspace.gate(suite, target="t").release
    # Twins with one headline and one minute: the page must stay on the one that it shows.
    first = workspace.get_release(dropped)
    with time_machine.travel(first.created_at):
        dropped = decide_again(workspace._context, first).release
    provider.answer = lambda call: call.prompt + " BOOM" * (call.prompt == "q7")
    unsafe = workspace.gate(suite, target="t").release
    with dashboard() as address:
        page.goto(f"{address}/releases?release={dropped}")
        press(page, "Review")
        fill(page, "Your name", "rater-1")
        press(page, "Override")
        sees(page, "Give the reason")
        fill(page, "Reason", "*old* cases")
        press(page, "False alarm")
        sees(page, "rater-1: *old* cases")
        photograph(page, "release-reviewed")
        press(page, "Download")
        assert json.loads(download(page, "Release as JSON")[1])["review"]["name"] == "rater-1"
        page.keyboard.press("Escape")

        go_to(page, "Gate")
        sees(page, "Mark 1 stop as real or a false alarm")
        sees(page, "20.7 to 100.0%")
        photograph(page, "gate-alarms")
        switch_to(page, "Thresholds")
        fill(page, "Answer quality may drop, points", "20")
        sees(page, "0 of the last 3 releases would be decided otherwise")
        press(page, "Save")
        sees(page, "Saved.")
        choose(page, "Thresholds for", "k=a")
        fill(page, "Answer quality may drop, points", "30")
        sees(page, "2 of the last 3 releases would be decided otherwise")
        photograph(page, "gate-thresholds")

        open_link(page, f"{address}/releases?release={unsafe}")
        sees(page, "Earlier verdicts on these very inputs")
        press(page, "This answer is safe")
        page.get_by_label("Your name").locator("visible=true").fill("rater-1")
        page.get_by_label("Reason").locator("visible=true").fill("a quotation")
        press_twice(page, "Overrule the flag")
        sees(page, "Overruled by rater-1: a quotation")
        photograph(page, "release-flagged")
        press(page, "Decide again")
        sees(page, "Passed, though it was blocked 3 times before")
        press(page, "Promote to baseline")
        sees(page, "calls, about $")
        sees(page, "This candidate was blocked 3 times before")
        press(page, "Pin it")
        expect(page.locator(".tag", has_text="baseline")).to_have_count(2)

        open_link(page, f"{address}/gate?view=baselines")
        sees(page, "baseline now")
        photograph(page, "gate-baselines")
        exported = json.loads(download(page, "Baseline file for CI")[1])
        assert (exported["origin"]["repeats"], len(exported["overrules"])) == (20, 1)
        press(page, "Go back to this")
        photograph(page, "question")
        press(page, "Go back to it")
        sees(page, "is the baseline again")
