"""Choosing among models and prompts, and labelling their answers in pairs."""

import re

from playwright.sync_api import expect

from slicewatch import store
from tests.browser.steps import (
    choose,
    download,
    fill,
    open_link,
    photograph,
    press,
    press_twice,
    sees,
    settle,
)
from tests.support.lineup import write_lineup
from tests.support.programs import dashboard


def pick(page, *targets):
    settle(page)
    for target in targets:
        page.get_by_role("combobox", name="Targets and models").fill(target)
        page.get_by_role("option", name=target).last.click()
        settle(page)
    page.keyboard.press("Escape")


def test_from_a_comparison_to_a_gate_and_to_blind_pairs(page, workspace, provider):
    suite, ctx = write_lineup(provider, cases=60, gate={"repeats": 1}), workspace._context
    workspace.pin_baseline(suite, target="good")
    rows = page.locator("summary.case-row")
    with dashboard() as address:
        page.goto(f"{address}/compare")
        press(page, "Compare")
        sees(page, "this makes 0")
        pick(page, "good", "twin", "expert", "shaky")
        choose(page, "A judge to compare each pair", "fair")
        photograph(page, "compare-form")
        press_twice(page, "Compare")
        sees(page, "twin can't be told from it")
        assert len(store.comparisons.newest_first(ctx)) == 1
        photograph(page, "compare-answer")
        first = page.url

        choose(page, "Slice", "level=hard")
        fill(page, "Search", "good can")
        expect(rows).to_have_count(10)
        page.reload()
        expect(rows).to_have_count(10)
        rows.first.click()
        sees(page, "twin (b) beats good (a)")
        rows.nth(2).scroll_into_view_if_needed()
        photograph(page, "compare-grid")
        press(page, "Download")
        assert download(page, "These cases as CSV")[1].count("good can't say") == 10
        page.keyboard.press("Escape")

        page.get_by_text("Edit a prompt, and try it").click()
        fill(page, "Prompt", "Say {{q}}")
        press(page, "Try it on 10 cases")
        sees(page, "This is on 10 chosen cases")
        page.get_by_text("Edit a prompt, and try it").click()
        expect(page.get_by_label("Prompt", exact=True)).to_have_value("Say {{q}}")
        photograph(page, "compare-tried")

        open_link(page, first)
        press_twice(page, "Gate twin")
        expect(page).to_have_url(re.compile("runs"))
        sees(page, "Open the release")
        assert [each.candidate.target for each in workspace.releases()] == ["twin"]

        open_link(page, first)
        press(page, "Label these pairs")
        settle(page)
        page.get_by_role("link", name=re.compile(" 0 of ")).first.click()
        sees(page, "Item 1 of")
        photograph(page, "pair-labelling")
        page.keyboard.type("13")
        sees(page, "2 done · all saved")

        open_link(page, first)
        page.get_by_text("Edit a prompt, and try it").click()
        fill(page, "Prompt", "Repeat {{q}}")
        press(page, "Save as a version")
        press(page, "Save it")
        sees(page, "as version 2")
