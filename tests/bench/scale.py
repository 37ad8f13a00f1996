"""100,000 samples in one run; then pages and a gate on a store of a million samples in 500 runs.

python -m tests.bench.scale [runs] [gate] [pages] [earlier] [--keep FOLDER]
"""

import json
import os
import random
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

from slicewatch import Workspace, clock
from tests.bench.harness import COMMAND, once, server, slicewatch
from tests.bench.measure import measure, seconds_of
from tests.browser.conftest import FLAGS
from tests.support.files import echo_cases, write_csv, write_recorded_suite
from tests.support.programs import CHECKOUT, dashboard, program

RUNS, CASES, SLICES = 500, 2_000, 20
#: What each page shows last, or nearly.
PAGES = {
    "Releases": ".cases",
    "Drift": ".js-plotly-plot",
    "Gate": ".banner",
    "Regressions": ".spark",
    "Failures": ".banner",
    "Goldens": ".rows",
    "Runs": ".cases",
    "Traces": ".sw",
    "Labelling": "[data-testid=stForm]",
    "Calibration": ".banner",
    "Audit": "[aria-label='Audit log']",
    "Settings": "[aria-label=Providers]",
    "Overview": ".light",
}
#: The second gate, as in a server or a notebook that has loaded all that it needs.
IN_A_PROCESS = """
import sys, time, slicewatch
for _ in range(2):
    started = time.perf_counter()
    slicewatch.Workspace().gate(sys.argv[1], run=sys.argv[2])
print(time.perf_counter() - started)
"""
READY = """([title, selector]) => document.querySelector("h1")?.textContent == title
    && document.querySelector(selector) && !document.querySelector("[data-stale=true]")
    && document.querySelector("[data-test-script-state=notRunning]")"""


def runs():
    with server(0) as address:
        shapes = {"10,000 cases": (10_000, 1), "100,000 cases": (100_000, 1)}
        shapes["10,000 cases × 10"] = (10_000, 10)
        for label, (cases, repeats) in shapes.items():
            tool = partial(slicewatch, cases=cases, repeats=repeats)
            wall, cpu, mib, *_ = once(tool, address, cases * repeats)
            each = cpu / cases / repeats * 1000
            print(
                f"{label}: {wall:.1f} s, {each:.2f} ms of CPU a sample, {mib:.0f} MiB", flush=True
            )


def recorded_suite(name, cases, slices, repeats):
    draw = random.Random(name)
    Path(name).mkdir(exist_ok=True)
    rows = [case | {"tag:s": n % slices} for n, case in enumerate(echo_cases(cases))]
    chances = [draw.betavariate(1.7, 0.3) for _ in rows]
    old, new = (
        [
            {"id": row["id"], "output": row["q"] if draw.random() < chance else "No. " * 50}
            | {"latency_ms": round(draw.lognormvariate(6, 0.3))}
            for row, chance in zip(rows, chances, strict=True)
            for _ in range(repeats)
        ]
        for _ in range(2)
    )
    return write_recorded_suite(rows, old, new, name=name, folder=name)


def fill_store():
    """One real run and release, copied back over 80 days; and a month of traces."""
    if Path(".slicewatch").exists():
        return
    workspace, suite = Workspace(), recorded_suite("history", CASES, SLICES, 1)
    workspace.pin_baseline(suite, target="old")
    release = workspace.gate(suite, target="new")
    run, named = release.candidate.run, release.release
    with closing(sqlite3.connect(workspace.path)) as store, store:
        for number in range(RUNS - 2):
            at = f"{clock.now() - timedelta(hours=4 * number + 1):%Y-%m-%d %H:%M:%S.%f}"
            new, renamed = f"run-{number:010}", f"rel-{number:010}"
            document = json.dumps(release.to_dict()).replace(run, new).replace(named, renamed)
            copy(store, "run", "id", run, id=new, created_at=at)
            for table in ("sample", "score", "case_scores"):
                copy(store, table, "run", run, run=new)
            changed = {"candidate_run": new, "created_at": at, "document": document}
            copy(store, "release", "id", named, id=renamed, **changed)
            copy(store, "cell", "release", named, release=renamed)
    days = (clock.now() - timedelta(minutes=2 * n + 1) for n in range(20_000))
    write_csv("t.csv", [{"timestamp": at, "q": "q", "tag:s": at.minute % SLICES} for at in days])
    workspace.import_traces(suite, "t.csv")


def copy(store, table, key, value, /, **changes):
    columns = [row[1] for row in store.execute(f'PRAGMA table_info("{table}")')]
    chosen = ", ".join(f":{name}" if name in changes else f'"{name}"' for name in columns)
    query = f'INSERT INTO "{table}" SELECT {chosen} FROM "{table}" WHERE "{key}" = :old'
    store.execute(query, changes | {"old": value})


def gate():
    fill_store()
    for repeats in (1, 3):
        suite = recorded_suite(f"wide-{repeats}", 10_000, 100, repeats)
        Workspace().pin_baseline(suite, target="old")
        run = Workspace().run(suite, target="new").run
        command = [COMMAND, "gate", suite, "--run", run, "--json"]
        whole = median(measure(command, statuses=(0, 1, 3)).wall for _ in range(3))
        inside = median(seconds_of(partial(Workspace().gate, suite, run=run)) for _ in range(3))
        print(f"gate, {repeats} a case: {inside:.1f} s, or {whole:.1f} s as a command", flush=True)


def earlier():
    """The same gate by this version and by the one whose `core` EARLIER names, in turns."""
    suite, cores = (
        recorded_suite("both", 10_000, 100, 1),
        [CHECKOUT / "core", os.environ["EARLIER"]],
    )

    def timer(core, db):
        def python(*words):
            env = {"PYTHONPATH": str(core), "SLICEWATCH_DB": db}
            return measure([sys.executable, "-P", *words], statuses=(0, 1, 3), env=env)

        python("-m", "slicewatch", "baseline", "pin", suite, "--target", "old")
        said = python("-m", "slicewatch", "run", suite, "--target", "new", "--json").output
        run = json.loads(said)["run"]
        return lambda: (
            float(python("-c", IN_A_PROCESS, suite, run).output),
            python("-m", "slicewatch", "gate", suite, "--run", run, "--json").wall,
        )

    timers = [timer(core, f"{n}.db") for n, core in enumerate(cores)]
    now, then = np.median([[each() for each in timers] for _ in range(3)], axis=0)
    for how, ours, theirs in zip(("in a process", "as a command"), now, then, strict=True):
        print(f"gate {how}: {ours:.2f} s, {ours / theirs:.2f} of the earlier {theirs:.2f} s")


def pages():
    fill_store()
    with dashboard() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium", "chromium-headless-shell"), args=FLAGS
        )
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        page.goto(address)
        page.wait_for_function(READY, arg=["Overview", PAGES["Overview"]], timeout=120_000)

        def visit(title):
            link = page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
            link.evaluate("link => link.click()")
            page.wait_for_function(READY, arg=[title, PAGES[title]], timeout=120_000)

        rounds = [{title: seconds_of(partial(visit, title)) for title in PAGES} for _ in range(4)]
    for title in PAGES:
        later = median(each[title] for each in rounds[1:])
        print(f"{title}: {later:.2f} s; {rounds[0][title]:.2f} s on a fresh server", flush=True)


def main(*words):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(words[-1] if "--keep" in words else scratch)
        folder.mkdir(exist_ok=True)
        every = [runs, pages, gate, *[earlier] * ("EARLIER" in os.environ)]
        with chdir(folder):
            for part in [each for each in every if each.__name__ in words] or every:
                part()


if __name__ == "__main__":
    main(*sys.argv[1:])
