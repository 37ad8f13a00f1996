"""Slicewatch beside its peers: 2,000 cases, one variable, exact match, 64 at once, no cache.

make bench, or python -m tests.bench.harness [RUNS [TOOL...]] in a network that has only loopback.
The tool "earlier" is the Slicewatch whose `core` folder EARLIER names.
"""

import json
import os
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from statistics import median

import numpy as np

from tests.bench.measure import measure
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import (
    CHECKOUT,
    SLICEWATCH,
    answers,
    free_port,
    running,
    sql,
    wait_until,
)

CASES, AT_ONCE, SLOW = 2_000, 64, 0.2
PEERS, INSTALLED = Path(__file__).with_name("peers"), CHECKOUT / ".bench"
COMMAND = Path(sys.executable).with_name("slicewatch")
QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_CONFIG_DIR": "promptfoo",
    "LOCAL_API_KEY": "none",
    "OPENAI_API_KEY": "none",
}


@contextmanager
def server(seconds):
    port = free_port()
    with running([sys.executable, PEERS / "server.py", port, seconds]):
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/"))
        yield f"http://127.0.0.1:{port}/v1"


def slicewatch(address, cases=CASES, repeats=1, through_litellm=False, env=None):
    target = {"model": "openai/gpt-4o-mini"} | ({} if through_litellm else {"api_base": address})
    suite = write_suite(echo_cases(cases), targets={"t": target})
    options = ["--target", "t", "--repeats", repeats, "--concurrency", AT_ONCE]
    env = QUIET | {"OPENAI_BASE_URL": address} | (env or {})
    found = measure([*SLICEWATCH, "run", suite, *options], env=env)
    return found, sql(
        ".slicewatch/slicewatch.db", "SELECT outcome = 'passed', latency_ms FROM sample"
    )


def routed(address):
    """Calls a second from the first answer to the last, and the recorded p95."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        latencies = [ms for passed, ms in slicewatch(address, through_litellm=True)[1] if passed]
        took = (
            "SELECT (max(julianday(created_at)) - min(julianday(created_at))) * 86400 FROM sample"
        )
        ((seconds,),) = sql(".slicewatch/slicewatch.db", took)
    assert len(latencies) == CASES
    return CASES / (seconds + SLOW), np.percentile(latencies, 95)


def script(name, *words):
    def run(address):
        write_csv("cases.csv", echo_cases(CASES))
        found = measure([INSTALLED / "python/bin/python", PEERS / name, address, *words], env=QUIET)
        return found, json.loads(Path("results.json").read_text())

    return run


def promptfoo(address):
    write_csv("tests.csv", [{"q": c["q"], "__expected": c["q"]} for c in echo_cases(CASES)])
    provider = {"id": "openai:chat:small", "config": {"apiBaseUrl": address}}
    config = {"prompts": ["{{q}}"], "providers": [provider], "tests": "file://tests.csv"}
    Path("promptfooconfig.json").write_text(json.dumps(config))
    options = f"eval -j {AT_ONCE} --no-cache --no-table --no-progress-bar"
    found = measure([INSTALLED / "node_modules/.bin/promptfoo", *options.split()], env=QUIET)
    return found, sql("promptfoo/promptfoo.db", "SELECT success, latency_ms FROM eval_results")


TOOLS = {
    "aiohttp": script("with_aiohttp.py"),
    "slicewatch": slicewatch,
    "earlier": lambda address: slicewatch(address, env={"PYTHONPATH": os.environ["EARLIER"]}),
    "pydantic-evals+httpx": script("with_pydantic_evals.py", "httpx"),
    "pydantic-evals+aiohttp": script("with_pydantic_evals.py", "aiohttp"),
    "promptfoo": promptfoo,
    "inspect": script("with_inspect.py"),
}


def once(tool, address, samples=CASES):
    """Wall, CPU, MiB, p50 and p95."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        found, results = tool(address)
    assert [bool(passed) for passed, _ in results] == [True] * samples
    return *found[:3], *np.percentile([latency for _, latency in results], [50, 95])


def medians(names, seconds, runs):
    """The tools take turns, so that a slow minute of the machine falls on all of them."""
    with server(seconds) as address:
        rounds = [{name: once(TOOLS[name], address) for name in names} for _ in range(runs)]
    return {n: [median(each) for each in zip(*(r[n] for r in rounds), strict=True)] for n in names}


def main(runs=3, *names):
    runs, names = int(runs), names or [name for name in TOOLS if name != "earlier"]
    starts = [measure([COMMAND, "--help"]).wall for _ in range(runs + 1)][1:]
    quick, slow = (medians(names, seconds, runs) for seconds in (0, SLOW))
    print("| tool | server at 0 ms | at 200 ms | recorded p50 / p95 |\n|---|---|---|---|")
    for name in names:
        costs = ("{:.1f} / {:.1f} / {:.0f}".format(*each[name]) for each in (quick, slow))
        print(f"| {name} | {' | '.join(costs)} | {slow[name][3]:.0f} / {slow[name][4]:.0f} |")
    print("\n| ratio | target | measured |\n|---|---|---|")
    for label, target, figures, other, column in [
        ("CPU at 0 ms", 0.5, quick, "pydantic-evals+httpx", 1),
        ("CPU at 200 ms", 0.5, slow, "pydantic-evals+httpx", 1),
        ("CPU at 0 ms", 0.6, quick, "pydantic-evals+aiohttp", 1),
        ("CPU at 200 ms", 0.6, slow, "pydantic-evals+aiohttp", 1),
        ("CPU at 0 ms", 0.1, quick, "promptfoo", 1),
        ("CPU at 200 ms", 0.1, slow, "promptfoo", 1),
        ("wall time at 200 ms", 1.12, slow, "aiohttp", 0),
        ("recorded p95", 1.1, slow, "aiohttp", 4),
        ("CPU at 0 ms", 1.05, quick, "earlier", 1),
        ("CPU at 200 ms", 1.05, slow, "earlier", 1),
        ("wall time at 0 ms", 1.05, quick, "earlier", 0),
        ("wall time at 200 ms", 1.05, slow, "earlier", 0),
    ]:
        if other in names:
            ratio = figures["slicewatch"][column] / figures[other][column]
            print(f"| {label}, to {other} | {target} | {ratio:.2f} |")
    if "aiohttp" in names:
        with server(SLOW) as address:
            rate, p95 = map(median, zip(*(routed(address) for _ in range(runs)), strict=True))
        ratio = p95 / slow["aiohttp"][4]
        print(f"| calls a second through litellm | 200 | {rate:.0f} |")
        print(f"| recorded p95 through litellm, to aiohttp | 1.1 | {ratio:.2f} |")
    print(f"| `--help`, in seconds | 0.4 | {median(starts):.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
