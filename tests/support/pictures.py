"""Takes the manual's pictures, by following its pages in Chromium. `make pictures` runs it."""

import os
import sys
import tempfile
from contextlib import chdir

from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import FLAGS
from tests.browser.steps import sees, settle
from tests.support.manual import follow
from tests.support.programs import CHECKOUT, cli_json, dashboard, program

#: Each one's page, the command that it stops before, its address, and what it starts at.
PICTURES = {
    "tutorial": ("tutorial", "slicewatch ui", "releases", "Blocked"),
    "swap": ("guides/swap", "slicewatch gate", "compare", "is the best"),
    "rag": ("guides/rag", "mended", "releases?explain=1", "The retrieval explains"),
    "agent": ("guides/agent", None, "releases", "intent=cancel · tools"),
    "classifier": ("guides/classifier", None, "runs?run=RUN&view=classes", "Macro F1"),
    "judge": ("guides/judge", None, "calibration?judge=wordy", "Retired"),
    "releases": (None, None, "releases?suite=support-desk", "Blocked"),
}


def take(browser, name, manual, until, address, sight):
    ids = follow(manual, until=until) if manual else cli_json("demo", "--no-ui", "--db", "demo.db")
    page = browser.new_page(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
    with dashboard(*([] if manual else ["--db", "demo.db"])) as served:
        page.goto(f"{served}/{address.replace('RUN', ids.get('RUN', ''))}")
        sees(page, sight)
        settle(page)
        page.wait_for_timeout(1500)  # for the charts
        seen = page.get_by_text(sight).locator("visible=true").first
        if seen.bounding_box()["y"] > 400:
            seen.evaluate("part => { part.style.scrollMarginTop = '130px'; part.scrollIntoView() }")
        page.screenshot(path=CHECKOUT / f"docs/pictures/{name}.png")
        page.close()


if __name__ == "__main__":
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        executable = program("chromium-headless-shell", "chromium")
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        for name in sys.argv[1:] or PICTURES:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                os.environ |= {"SLICEWATCH_HOME": f"{folder}/home", "SLICEWATCH_USER": "you"}
                take(browser, name, *PICTURES[name])
