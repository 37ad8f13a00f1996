"""MCP and pytest."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import SLICEWATCH

CASES = [case | {"tag:kind": "ab"[n % 2]} for n, case in enumerate(echo_cases(24))]
RIGHT = {case["id"]: case["q"] for case in CASES}


def test_the_official_client_runs_a_gate_over_stdio():
    Path("bot.py").write_text(
        "def old(v):\n  print('noise')\n  return v['q']\n"
        "def new(v):\n  return 'no' if int(v['q'][1:]) % 4 == 1 else v['q']\n"
    )
    suite = write_suite(CASES, targets={name: {"python": f"bot:{name}"} for name in ("old", "new")})
    words = [*SLICEWATCH[1:], "mcp", str(suite)]
    server = StdioServerParameters(command=SLICEWATCH[0], args=words, env=dict(os.environ))

    async def talk():
        async with Client(server) as client:

            async def ask(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            # Clients give up on a call after 60 seconds.
            assert all(tools[n]["properties"]["wait"]["default"] < 60 for n in ("run", "gate"))
            case = {"id": "added", "q": "q100", "expected": "q100"}
            assert (await ask("add_golden", suite="tiny", case=case))["added"] == 1
            assert (await ask("list_suites"))["suites"][0]["cases"] == 25
            assert "no stored suite" in await ask("run", suite="suite.yaml", target="old")
            run = await ask("run", suite="tiny", target="old")
            gate = await ask("gate", suite="tiny", target="new", baseline=run["run"])
            assert (run["passed"], gate["verdict"]) == (75, "block")
            assert (await ask("read_verdict", release=gate["release"]))["cells"][0][
                "slice"
            ] == "kind=b"
            failing = await ask("read_failing_cases", release=gate["release"], slice="kind=b")
            assert (failing["total"], failing["samples"][0]["output"]) == (18, "no")
            assert (await ask("read_drift", suite="tiny"))["lights"][0]["state"] == "drifting"

    asyncio.run(talk())


def run_pytest(*words):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "slicewatch.frontends.pytest_plugin",
        "-rA",
        *words,
    ]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTEST_XDIST_TESTRUNUID", None)
    return subprocess.run(command, capture_output=True, text=True, env=env)


@pytest.mark.parametrize(
    ("mode", "more", "status", "summary"),
    [
        ("block", ["-p", "xdist", "-n", "2"], 1, "2 failed, 1 passed"),
        ("warn", [], 0, "1 passed, 2 xf"),
    ],
)
def test_pytest_has_a_test_for_each_cell(workspace, mode, more, status, summary):
    wrong = {case["id"]: "no" for case in CASES[1::2]}
    suite = write_recorded_suite(CASES, RIGHT, RIGHT | wrong, gate={"mode": mode})
    sides = ["--slicewatch-target", "new", "--slicewatch-baseline", "old"]
    result = run_pytest("--slicewatch", suite, *sides, *more)
    assert (result.returncode, summary in result.stdout) == (status, True), result.stdout
    assert "PASSED suite.yaml::task[kind=a]" in result.stdout
    assert len(workspace.releases()) == 1


def test_pytest_passes_no_cell_that_a_stopped_gate_left_unmeasured(workspace, provider):
    cases = [case | {"tag:kind": "ab"[n % 2]} for n, case in enumerate(echo_cases(60))]
    suite = write_suite(cases, targets={"t": provider.target(deterministic=True)})
    workspace.pin_baseline(suite, target="t")
    options = ["--slicewatch", suite, "--slicewatch-target", "t", "suite.yaml::task[kind=a]"]
    assert " 1 failed in" in run_pytest(*options, "--slicewatch-layer", "replay").stdout
    provider.answer = lambda call: "no" if int(call.prompt[1:]) % 2 else call.prompt
    assert " 1 skipped in" in run_pytest(*options).stdout


def test_the_plugin_is_installed_and_loads_no_engine_unasked(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("slicewatch")
    Path("test_own.py").write_text(
        "import sys\ndef test():\n"
        "  assert [m for m in sys.modules if m.startswith(('slicewatch.', 'pydantic'))] == "
        "['slicewatch.frontends', 'slicewatch.frontends.pytest_plugin']"
    )
    assert run_pytest().returncode == 0
