"""From a fall, a weak judge and a weak prompt to what mends each, in a hurry."""

from playwright.sync_api import expect

from slicewatch.store import jobs
from tests.browser.steps import go_to, photograph, press, press_twice, sees
from tests.support.files import write_suite
from tests.support.programs import dashboard
from tests.support.teachable import Teachable
from tests.support.traffic import Traffic, send, write_watched_suite


def test_a_fall_leads_from_the_overview_to_an_incident_and_is_accepted(page, workspace):
    write_watched_suite()
    send(
        workspace, (traffic := Traffic()).rows(600) + traffic.rows(200, version="1.1", shipping=0.3)
    )
    workspace.score_traces("tiny")
    with dashboard() as address:
        page.goto(address)
        sees(page, "when version 1.1 came in")
        go_to(page, "Drift")
        expect(page.locator(".js-plotly-plot").first).to_be_visible()
        photograph(page, "drift-production")
        page.get_by_role("link", name="See its traces").click()
        press_twice(page, "Make an incident")
        sees(page, "cases that must pass")
        press(page, "Accept the new level")
        press(page, "Accept it")
        expect(page.get_by_role("button", name="Accept the new level")).to_have_count(0)
    assert workspace.score_traces("tiny").falls == []
    assert len(workspace._context.find("tiny").suite.cases) == 35


def test_a_judge_is_tuned_and_a_prompt_improved_once_each(page, workspace, provider):
    (judge := Teachable(provider)).label(100)
    ctx, as_a_judge = workspace._context, provider.answer
    ctx.stored(judge.file)

    def answer(call):
        if call.body["model"] == "judge":
            return as_a_judge(call)
        is_writing = call.body["messages"][0]["content"].startswith("You improve")
        if is_writing:
            return "```Careful: {{q}}```"
        is_right = call.prompt.startswith("Careful") or int(call.prompt[4:]) % 3 == 0
        return call.prompt.removeprefix("Careful: ") if is_right else "no"

    provider.answer = answer
    cases = [{"q": f"word{n}", "expected": f"word{n}"} for n in range(24)]
    ctx.stored(write_suite(cases, "other", name="words", targets={"t": provider.target()}))
    with dashboard() as address:
        page.goto(f"{address}/calibration?judge=strict")
        press_twice(page, "Tune")
        sees(page, "What changed in its rubric")
        photograph(page, "tuned")
        page.goto(f"{address}/compare?suite=words")
        press(page, "Improve the prompt")
        press_twice(page, "Search")
        sees(page, "Nothing is saved.")
        photograph(page, "improved")
        press(page, "Accept this prompt")
        press(page, "Accept it")
        sees(page, "This is now the prompt of t.")
    assert sorted(each.spec.kind for each in jobs.newest_first(ctx)) == ["improve", "tune"]
