import json

from playwright.sync_api import expect

from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import RaterLabel
from tests.browser.steps import choose, fill, go_to, photograph, press, sees, settle, switch_to
from tests.support.files import echo_cases, write_suite
from tests.support.programs import cli_json, dashboard

#: A calibration needs that many. Only the first few are labelled by key.
ITEMS, BY_KEY = 104, 12


def answer_on(page):
    return page.locator(".labeller .answer.busy .text")


def test_two_raters_label_at_once_a_bad_judge_is_retired_and_the_gate_holds(
    page, other_page, provider, workspace
):
    def answer(call):
        if call.body["model"] == "judge":
            return json.dumps({"reason": "the judge's secret", "score": 5 - len(call.prompt) % 2})
        return f"worth {int(call.prompt[1:]) % 5 + 1} ![](/beacon.png)"

    provider.answer = answer
    suite = write_suite(
        echo_cases(120, **{"tag:k": "v"}),
        targets={"secret-target": provider.target()},
        scorers={"task": {"type": "judge", "judge": "lax"}},
        judges={"lax": provider.target(model="openai/judge")},
        gate={"repeats": 1, "allow_uncalibrated": True},
    )
    workspace.pin_baseline(suite, target="secret-target")
    assert workspace.gate(suite, target="secret-target").verdict == "pass"
    other = other_page
    frames = []
    other.on(
        "websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame))
    )
    with dashboard() as address:
        page.goto(f"{address}/labelling")
        page.locator(".st-key-draw-name input").fill("round-1")
        fill(page, "Items", str(ITEMS))
        fill(page, "Raters", "a, b")
        photograph(page, "audit-forms")
        press(page, "Draw")
        settle(page)
        page.get_by_role("link", name=f"a 0 of {ITEMS}").click()
        other.goto(f"{address}/labelling?audit=round-1&rater=b")
        for rater in (page, other):
            sees(rater, f"Item 1 of {ITEMS}")

        page.get_by_label("Note", exact=True).press_sequentially("12")
        page.keyboard.press("Enter")
        sees(page, "0 done")
        page.keyboard.type("21")  # quicker than any server
        sees(page, f"Item 3 of {ITEMS}")
        sees(page, "2 done · all saved")
        own = audit_set.load(workspace._context, "round-1").labels["a"]
        assert [(own[item].value, own[item].note) for item in ("item-1", "item-2")] == [
            (2, "12"),
            (1, ""),
        ]
        page.keyboard.type("bb")
        photograph(page, "labelling")

        for position in range(BY_KEY):
            for rater in (page, other):
                expect(rater.locator('[data-part="place"]')).to_have_text(
                    f"Item {position + 1} of {ITEMS}"
                )
                worth = answer_on(rater).inner_text().split()[1]
                slip = (
                    {5: "s", 6: "1" if worth != "1" else "2"}.get(position)
                    if rater is other
                    else None
                )
                rater.keyboard.press(slip or worth)
            if position == 8:
                sees(other, "9 done · all saved")
                other.reload()
        for rater in (page, other):
            sees(rater, f"{BY_KEY} done · all saved")
        items = audit_set.load(workspace._context, "round-1").sheet.items
        truth = {item.id: int(item.output.split()[1]) for item in items}
        rest = [(item.id, RaterLabel(truth[item.id])) for item in items[BY_KEY:]]
        for rater in "ab":
            audit_set.give_labels(workspace._context, "round-1", rater, rest)
        audit = audit_set.load(workspace._context, "round-1")
        assert {item: label.value for item, label in audit.labels["a"].items()} == truth
        assert {
            item for item, label in audit.labels["b"].items() if label.value != truth[item]
        } == {"item-6", "item-7"}
        assert b"worth" in b"".join(frames)
        assert b"secret" not in b"".join(frames)

        switch_to(page, "Disagreements")
        sees(page, f"Raters differ on 1 of {ITEMS}")
        photograph(page, "disagreements")
        go_to(page, "Calibration")
        sees(page, "lax@1 is uncalibrated")
        press(page, "Calibrate")
        sees(page, "lax@1 is retired")
        sees(page, "the judge's secret")
        photograph(page, "retired")
        assert cli_json("gate", suite, "--target", "secret-target", status=3)["verdict"] == "hold"
        go_to(page, "Overview")
        sees(page, "Held: the task judge is not trusted")
        sees(page, 'judge "lax" was retired')
        photograph(page, "held")
        go_to(page, "Releases")
        photograph(page, "release-held")
        page.get_by_role("link", name="Calibrate lax").click()
        sees(page, "lax@1 is retired")

        press(page, "New judge")
        fill(page, "Name", "strict")
        page.get_by_role("combobox", name="Model").fill("ollama/big")
        page.get_by_role("option", name="ollama/big").click()
        choose(page, "Rubric", "my own")
        photograph(page, "judge-form")
        press(page, "Save judge")
        sees(page, "strict@1 is uncalibrated")
