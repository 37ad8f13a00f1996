"""Through any keys, reloads, Backs and restarts, what the screen says is saved is stored."""

import random
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from slicewatch import curation, store
from slicewatch.judges import audit_set
from tests.browser.steps import go_to, sees, settle
from tests.browser.test_fast_labelling import write_set
from tests.support.files import echo_cases, write_recorded_suite
from tests.support.programs import dashboard, free_port, wait_until

ITEMS, STEPS = 12, 300
ON_SCREEN = """() => {
    const part = (name) => document.querySelector(`[data-part="${name}"]`);
    const chosen = document.querySelector('.labeller [aria-pressed="true"]');
    const value = chosen?.firstChild.textContent.trim() ?? "";
    return [part("place").textContent, value, part("note").value];
}"""


def labelling(workspace):
    write_set(ITEMS, "1-5")

    def stored():
        own = audit_set.load(workspace._context, "set").labels["a"]
        return {
            int(item[1:]): ("Skip" if each.value is None else f"{each.value:g}", each.note)
            for item, each in own.items()
        }

    return "labelling?audit=set&rater=a", stored


def review(workspace):
    wrong = {f"c{n}": "wrong" for n in range(ITEMS)}
    run = workspace.run(write_recorded_suite(echo_cases(ITEMS), wrong, wrong), target="old").run
    order = curation.api.find_failures(workspace._context, run).cases

    def stored():
        notes = store.curation.notes_of(workspace._context, "tiny")
        return {order.index(each.case): (each.category, each.note) for each in notes}

    return f"failures?of={run}&view=review", stored


class Screen:
    """Keeps what the desk has shown for each item, and the labels that its keys meant."""

    def __init__(self, page):
        self.page, self.shown = page, {}

    def look(self):
        expect(self.page.locator('[data-part="item"]')).not_to_have_text("Loading…")
        place, value, note = self.page.evaluate(ON_SCREEN)
        return None if place == "The end" else int(place.split()[1]) - 1, value, note

    def type(self, keys):
        at, value, note = self.look()
        keys = "k" if at is None else keys
        self.page.keyboard.type(keys)
        now, *mark = self.look()
        if at is not None and keys[0] == "n":
            assert (now, mark) == (at, [value, note + keys[1:-1]])
        if at is not None and now != at and keys in "12345s":
            self.shown[at] = (keys.replace("s", "Skip"), note)
        if now is not None and (keys == "u" or now == at):
            self.shown[now] = tuple(mark)
        elif now is not None:
            assert tuple(mark) == self.shown.get(now, ("", ""))


@pytest.mark.parametrize("desk", [labelling, review])
def test_random_keys_reloads_backs_and_restarts(page, workspace, desk):
    (link, stored), draw, screen = desk(workspace), random.Random(desk.__name__), Screen(page)
    upsets = dict(zip(draw.sample(range(STEPS), 11), "RRRRRBBBBSS", strict=True))
    keys = [
        *"112233jjjkku",
        "n15 us\n",
        *(["s", "4"] if desk is labelling else ["cone\n", "ctwo\n"]),
    ]
    page.on("dialog", lambda dialog: dialog.accept())
    with ExitStack() as server:
        address = server.enter_context(dashboard(port=(port := free_port())))
        page.goto(f"{address}/{link}")
        sees(page, "0 done · all saved")
        for step in range(STEPS):
            if upsets.get(step) == "R":
                page.reload()
            elif upsets.get(step) == "B":
                go_to(page, "Audit")
                page.keyboard.type("3s")  # out of view, so they don't count
                page.go_back()
            elif upsets.get(step) == "S":
                server.close()
                sees(page, "Connecting")
                for each in ("n15 us\n", "1", "2"):
                    screen.type(each)
                server.enter_context(dashboard(port=port))
            if step in upsets:
                sees(page, "all saved")
            screen.type(draw.choice(keys))
        sees(page, "all saved")
    # A rater's note waits in the browser for its label.
    has_a_row = lambda mark: mark[0] if desk is labelling else any(mark)  # noqa: E731
    assert stored() == {at: mark for at, mark in screen.shown.items() if has_a_row(mark)}
    assert len(stored()) > 3


def test_a_link_to_an_item_always_opens_it_and_a_bare_note_survives_a_reload(page, workspace):
    link, stored = labelling(workspace)
    for rater, values in (("a", (1, 1)), ("b", (5, 1))):
        labels = zip(("i003", "i004"), map(audit_set.RaterLabel, values), strict=True)
        audit_set.give_labels(workspace._context, "set", rater, labels)
    with dashboard() as address:
        page.goto(f"{address}/labelling?audit=set&view=disagreements")
        for key in "23":
            settle(page)
            page.get_by_role("link", name="Correct as a").first.click()
            sees(page, "Item 4 of")
            page.keyboard.press(key)
            wait_until(lambda key=key: stored() == {3: (key, ""), 4: ("1", "")})
            page.go_back()
        page.goto(f"{address}/{link}")
        sees(page, "Item 1 of")
        page.keyboard.type("nhmm\n")
        page.reload()
        expect(page.get_by_label("Note", exact=True)).to_have_value("hmm")


def test_ctrl_s_saves_a_mend_that_is_still_being_typed(page, workspace):
    link, _ = review(workspace)
    with dashboard() as address:
        page.goto(f"{address}/{link}&case=c2")
        sees(page, "0 done")
        page.keyboard.press("w")
        page.get_by_label("Expected", exact=True).fill("mended")
        page.keyboard.press("Control+s")
        sees(page, "Mended c2")
        assert workspace._context.find("tiny").suite.by_id["c2"].expected == "mended"

        page.goto(f"{address}/gate?view=thresholds")
        page.get_by_label("Answer quality may drop, points", exact=True).fill("7")
        page.get_by_role("button", name="Save").click()
        sees(page, "Saved.")
    assert workspace._context.find("tiny").suite.definition.gate.allowed_drop("", "task") == 0.07
