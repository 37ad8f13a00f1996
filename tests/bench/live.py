"""Intake beside scoring, and a large store against a small one.

python -m tests.bench.live intake | grow [TRACES]
"""

import asyncio
import sys
import tempfile
import time
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from statistics import median, quantiles

import aiohttp
from playwright.sync_api import sync_playwright

from slicewatch import Workspace
from slicewatch.store import live
from tests.bench.measure import seconds_of
from tests.browser.steps import settle
from tests.support.files import write_csv, write_suite
from tests.support.programs import cli_json, dashboard, program
from tests.support.traffic import POLITE

CLIENTS, SECONDS, A_FILE, SMALL = 32, 20, 50_000, 10_000


def rows(first, size, of):
    """Spread over 80 days."""
    start, step = datetime.now(UTC) - timedelta(81), timedelta(80) / of
    return [
        {"id": f"t{n}", "timestamp": (start + n * step).isoformat(), "q": f"Where is order {n}?"}
        | {"output": "gladly" if hash((n, 1)) % 10 else "no", "tag:s": n % 16, "latency_ms": 400}
        for n in range(first, first + size)
    ]


def take_in(workspace, traces):
    write_csv("t.csv", traces)
    return seconds_of(
        lambda: (workspace.import_traces("suite.yaml", "t.csv"), workspace.score_traces("tiny"))
    )


async def post_for_a_while(address, token):
    waits, traces, end = [], iter(rows(1, 50_000, 50_000)), time.monotonic() + SECONDS

    async def client(session):
        while (started := time.monotonic()) < end:
            sent = {"traces": [next(traces)]}
            async with session.post(f"{address}/v1/suites/tiny/traces", json=sent) as reply:
                reply.raise_for_status()
            waits.append(time.monotonic() - started)

    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as session:
        await asyncio.gather(*(client(session) for _ in range(CLIENTS)))
    return waits


def intake():
    take_in(workspace := Workspace(), rows(0, 1, 1))
    token = cli_json("tokens", "create", "app", "--scope", "write")["token"]
    with dashboard(verb="serve") as address:
        waits = asyncio.run(post_for_a_while(address, token))
        waiting = live.count_waiting(workspace._context, "tiny")
    print(
        f"{CLIENTS} clients: {len(waits) / SECONDS:.0f} traces a second, median "
        f"{median(waits):.2f} s"
        f", p95 {quantiles(waits, n=20)[-1]:.2f} s. {len(waits) - waiting:,} were scored meanwhile."
    )


def grow(large=1_000_000):
    for size in (SMALL, int(large)):
        workspace = Workspace(store := f"{size}.db")
        for first in range(0, size, A_FILE):
            take_in(workspace, rows(first, min(A_FILE, size - first), size + 5_000))
        more = [take_in(workspace, rows(size + 1_000 * n, 1_000, size + 5_000)) for n in range(5)]
        with dashboard("--db", store) as address, sync_playwright() as playwright:
            chromium = playwright.chromium.launch(
                executable_path=program("chromium-headless-shell", "chromium")
            )

            def open_drift(chromium=chromium, address=address):
                (page := chromium.new_page()).goto(f"{address}/")
                settle(page)
                started = time.perf_counter()
                page.get_by_role("link", name="Drift").first.click()
                page.locator(".js-plotly-plot").first.wait_for()
                return time.perf_counter() - started

            opened = [open_drift() for _ in range(4)][1:]
        print(f"{size:,}: 1,000 more in {median(more):.2f} s, Drift in {median(opened):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_suite([{"q": f"q{n}", "tag:s": n} for n in range(16)], scorers=POLITE)
        {"intake": intake, "grow": grow}[sys.argv[1]](*sys.argv[2:])
