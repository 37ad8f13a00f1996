"""Labels survive fast keys, a restart of the server, a reload and leaving the page."""

import random
import time
from contextlib import ExitStack

import psutil

from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import RaterLabel
from tests.browser.steps import go_to, sees
from tests.support.files import write_csv
from tests.support.programs import (
    SLICEWATCH,
    answers,
    cli_json,
    dashboard,
    free_port,
    running,
    wait_until,
)

ITEMS = 300


def write_set(size, scale):
    rows = [
        {"id": f"i{n:03}", "input": f"q{n}", "output": f"{n} " * 200, "rater:a": "", "rater:b": ""}
        for n in range(size)
    ]
    write_csv("set.csv", rows)
    cli_json("audit", "import", "set.csv", "--name", "set", "--dimension", "task", "--scale", scale)


def hurried_keys(seed):
    """Keys that go back and forth to the last item, and the labels that they mean."""
    draw, keys, meant, at = random.Random(seed), [], {}, 0
    while at < ITEMS:
        if 2 < at < ITEMS - 3 and draw.random() < 0.08:
            keys += ["b", "ArrowLeft", "ArrowRight"]
            at -= 1
        else:
            keys.append(key := draw.choice("12345s"))
            meant[f"i{at:03}"] = RaterLabel(None if key == "s" else int(key))
            at += 1
    return keys, meant


def test_two_raters_at_ten_keys_a_second_through_a_restart(page, other_page, workspace):
    write_set(ITEMS, "1-5")
    port, desks = free_port(), {"a": page, "b": other_page}
    plans = {rater: hurried_keys(rater) for rater in desks}
    with ExitStack() as second:
        with ExitStack() as first:
            address = first.enter_context(dashboard(port=port))
            for rater, desk in desks.items():
                desk.goto(f"{address}/labelling?audit=set&rater={rater}")
                sees(desk, f"Item 1 of {ITEMS}")
            started = time.monotonic()
            for turn in range(max(len(keys) for keys, _ in plans.values())):
                if turn == 100:
                    first.close()
                    second.enter_context(
                        running([*SLICEWATCH, "ui", "--no-browser", "--port", port])
                    )
                    started = time.monotonic() - turn / 10
                time.sleep(max(0, started + turn / 10 - time.monotonic()))
                for rater, desk in desks.items():
                    if turn % 10 == 0:  # nobody types on for long at a page without an item
                        desk.locator(".labeller").wait_for(state="attached")
                    for key in plans[rater][0][turn : turn + 1]:
                        desk.keyboard.press(key)
        for desk in desks.values():
            sees(desk, f"{ITEMS} done · all saved")
    stored = audit_set.load(workspace._context, "set").labels
    assert stored == {rater: meant for rater, (_, meant) in plans.items()}


def test_late_notes_a_ten_and_labels_given_while_the_server_was_away(page, workspace):
    def stored():
        return list(audit_set.load(workspace._context, "set").labels["a"].values())

    write_set(6, "0-10")
    page.on("dialog", lambda dialog: dialog.accept())
    with dashboard(port=(port := free_port())) as address:
        page.goto(desk := f"{address}/labelling?audit=set&rater=a")
        sees(page, "Item 1 of 6")
        page.keyboard.type("10lgood\n17bnlate\n")
        wait_until(
            lambda: stored() == [RaterLabel(10, "good"), RaterLabel(1), RaterLabel(7, "late")]
        )
        page.keyboard.press("ArrowRight")
        page.keyboard.press("3")
        page.get_by_test_id("stSidebarNav").get_by_role("link", name="Audit").click()
        wait_until(lambda: stored()[3:] == [RaterLabel(3)])
        go_to(page, "Labelling")
        page.goto(desk)
        sees(page, "Item 5 of 6")
    page.keyboard.type("45")
    sees(page, "2 kept in this browser")
    page.goto("about:blank")
    with dashboard(port=port):
        page.goto(desk)
        sees(page, "6 done · all saved")
    assert stored()[4:] == [RaterLabel(4), RaterLabel(5)]


def test_a_label_is_saved_though_a_busy_server_hears_of_it_with_the_next_page(page, workspace):
    write_set(6, "1-5")
    port = free_port()
    with running([*SLICEWATCH, "ui", "--no-browser", "--port", port]) as server:
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/_stcore/health"))
        page.goto(f"http://127.0.0.1:{port}/labelling?audit=set&rater=a")
        sees(page, "Item 1 of 6")
        busy = [process := psutil.Process(server.pid), *process.children(recursive=True)]
        try:
            for each in busy:
                each.suspend()
            page.keyboard.type("23", delay=300)  # long enough for each to be sent by itself
            page.get_by_test_id("stSidebarNav").get_by_role("link", name="Audit").click()
        finally:
            for each in busy:
                each.resume()
        page.wait_for_url("**/audit*")
        labels = audit_set.load(workspace._context, "set").labels["a"]
        assert labels == {"i000": RaterLabel(2), "i001": RaterLabel(3)}
