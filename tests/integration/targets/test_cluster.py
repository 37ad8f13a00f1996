import asyncio
import itertools
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

from slicewatch.store import providers
from tests.support.files import echo_cases, write_suite
from tests.support.programs import cli, cli_json, free_port, running

DASK = Path(sys.executable).with_name("dask")
CASES = [case | {"tag:kind": n % 3} for n, case in enumerate(echo_cases(60))]
CODE = """
import os, pathlib
def answer(variables):
    with open(pathlib.Path(__file__).with_name("called"), "a") as log:
        print(os.getpid(), file=log)
    return variables["q"] if int(variables["q"][1:]) % 4 else "wrong"
def safe(output, case):
    return {"score": output != "q1", "reason": str(os.getpid())}
"""


@pytest.fixture
def dask(monkeypatch):
    """The scheduler's address and its two workers, which alone have the right key."""
    port, quiet = free_port(), {"stderr": subprocess.DEVNULL}
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    env = os.environ | {"LAB_API_KEY": "key-of-the-workers", "PYTHONUNBUFFERED": "1"}
    with ExitStack() as stack:
        stack.enter_context(running([DASK, "scheduler", "--port", port, *local], **quiet))
        command = [DASK, "worker", address, "--no-nanny", "--nthreads", 2, *local]
        workers = [stack.enter_context(running(command, env=env, **quiet)) for _ in range(2)]
        with Client(address, set_as_default=False, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, workers


def scores(run):
    return [cell for cell in run["cells"] if cell["dimension"] != "latency"]


def test_two_workers_give_the_same_cells_and_a_killed_one_loses_nothing(workspace, provider, dask):
    address, workers = dask
    pids = {str(worker.pid) for worker in workers}
    Path("bot.py").write_text(CODE)
    providers.save(
        workspace._context,
        "lab",
        address=f"{provider.address}/v1",
        key="key-at-home",
        concurrency=5,
    )
    suite = write_suite(
        CASES,
        scorers={"task": "exact", "safety": {"type": "python", "function": "bot:safe"}},
        targets={"code": {"python": "bot:answer"}, "model": {"model": "lab/small"}},
    )
    spread = cli_json("run", suite, "--target", "code", "--cluster", address)
    assert set(Path("called").read_text().split()) == pids
    assert {each.reasons["safety"] for each in workspace.samples(spread["run"])} <= pids
    assert scores(spread) == scores(cli_json("run", suite, "--target", "code"))

    numbers, open_calls, at_once = itertools.count(1), set(), []
    five_are_open = asyncio.Barrier(5)

    async def answer(call):
        number = next(numbers)
        # Just after the kill, a call may be open here whose caller is dead.
        if not 60 < number < 120:
            open_calls.add(number)
            at_once.append(len(open_calls))
        if number <= 5:
            await five_are_open.wait()
        if number == 60:
            open_calls.clear()
            workers[0].kill()
        await asyncio.sleep(0.02)
        open_calls.discard(number)
        return call.prompt

    provider.answer = answer
    run = cli_json("run", suite, "--target", "model", "--concurrency", 20, "--cluster", address)
    stored = [(each.case, each.repeat, each.output) for each in workspace.samples(run["run"])]
    assert stored == [(case["id"], n, case["q"]) for case in CASES for n in range(3)]
    assert (workers[0].wait(), max(at_once)) == (-9, 5)
    assert 180 <= len(provider.calls) <= 185
    assert {call.headers["authorization"] for call in provider.calls} == {
        "Bearer key-of-the-workers"
    }


def test_an_address_that_is_no_cluster_stops_the_run_resumably(provider):
    suite = write_suite(CASES, targets={"t": provider.target()})
    result = cli("run", suite, "--target", "t", "--cluster", "nonsense://x")
    assert (result.returncode, provider.calls) == (2, [])
    assert "No Dask scheduler answers" in result.stderr
    assert "--resume" in result.stderr
