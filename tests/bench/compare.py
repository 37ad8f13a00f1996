"""The Compare page on 8 entries of 5,000 cases; and three real models, from the browser alone.

python -m tests.bench.compare [wide] [real]
"""

import os
import random
import sys
import tempfile
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import expect, sync_playwright

from slicewatch import Workspace
from tests.bench.measure import seconds_of
from tests.bench.scale import READY
from tests.browser.conftest import FLAGS
from tests.browser.steps import fill, photograph, press
from tests.browser.test_compare import pick
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.ollama import serving
from tests.support.programs import dashboard, program

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Egypt": "Cairo", "Peru": "Lima", "Cuba": "Havana"}
CAPITALS |= {"Kenya": "Nairobi", "Laos": "Vientiane", "Bhutan": "Thimphu", "Ghana": "Accra"}
CAPITALS |= {"Malta": "Valletta", "Belize": "Belmopan", "Latvia": "Riga"}


@contextmanager
def opened(*arguments):
    with dashboard(*arguments) as address, sync_playwright() as playwright:
        executable = program("chromium", "chromium-headless-shell")
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 1200})
        page.goto(address)
        page.wait_for_function(READY, arg=["Overview", "h1"], timeout=120_000)
        yield page


def visit(page, title, selector):
    link = page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
    link.evaluate("link => link.click()")
    page.wait_for_function(READY, arg=[title, selector], timeout=120_000)


def wide():
    draw = random.Random(0)
    cases = [case | {"tag:s": n % 20} for n, case in enumerate(echo_cases(5000))]
    for entry in range(8):
        rows = [
            {"id": c["id"], "output": c["q"] if draw.random() < 0.7 + entry / 50 else "No. " * 100}
            | {"latency_ms": round(draw.lognormvariate(5 + entry / 4, 0.3)), "cost": 0.001 * entry}
            for c in cases
        ]
        write_csv(f"{entry}.csv", rows)
    targets = {f"model-{entry}": {"recorded": f"{entry}.csv"} for entry in range(8)}
    Workspace().compare(write_suite(cases, targets=targets), targets=[*targets])
    with opened() as page:

        def search(text):
            page.get_by_role("textbox", name="Search").fill(text)
            page.keyboard.press("Enter")
            page.locator("summary.case-row").first.filter(has_text=text).wait_for()

        visits = []
        for _ in range(4):
            visit(page, "Overview", "h1")
            visits.append(seconds_of(partial(visit, page, "Compare", ".cases")))
        photograph(page, "compare-wide")
        filters = [seconds_of(partial(search, f"q{n}")) for n in (4321, 777, 2468)]
    print(f"ready: {median(visits[1:]):.2f} s; {visits[0]:.2f} s on a fresh server")
    print(f"a search: {median(filters):.2f} s; at most {max(filters):.2f} s")


def real():
    models = {
        size: f"HuggingFaceTB/SmolLM2-{size.upper()}-Instruct" for size in ("135m", "360m", "1.7b")
    }
    cases = [{"country": country, "expected": city} for country, city in CAPITALS.items()]
    prompt = "What is the capital of {{country}}? Be brief."
    suite = write_suite(cases, "real", name="capitals", prompt=prompt, scorers={"task": "contains"})
    with serving(Path("ollama"), models) as address:
        os.environ |= {"OLLAMA_API_BASE": address, "SLICEWATCH_DB": "real.db"}
        with opened(suite) as page:
            visit(page, "Compare", "h3")
            pick(page, *(f"ollama/{name}" for name in models))
            press(page, "Write another prompt")
            fill(page, "Draft 1", "Name the capital of {{country}} in one word.")
            press(page, "Compare")
            entries = page.get_by_role("table", name="Entries", exact=True)
            expect(entries.get_by_role("row")).to_have_count(7, timeout=900_000)
            photograph(page, "compare-real")
            print(page.locator(".banner").first.inner_text(), entries.inner_text(), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in [each for each in (wide, real) if each.__name__ in sys.argv] or (wide, real):
            part()
