"""A team at work, through public interfaces alone. It fills a store, and notes every reply."""

import asyncio
import json
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import time_machine
from mcp import Client

from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.front_ends import http_client, mcp_server
from tests.support.programs import cli, wait_until

BOT = """
def answer(v, wrong=(), lost=()):
    n = int(v["q"][1:])
    context = [] if n in lost else [v["q"]]
    said = {"output": "no" if n in wrong else v["q"], "context": context, "latency_ms": 100 + n}
    return said | {"input_tokens": 7, "output_tokens": 3, "cost": 0.01}

async def good(v): return answer(v)
async def bad(v): return answer(v, wrong=range(0, 12, 2))
async def ruined(v): return answer(v, wrong=range(40))
async def careless(v): return answer(v, wrong=[1])
async def forgetful(v): return answer(v, lost=range(40))
async def down(v): return None if v["q"] in ("q2", "q3", "q4") else answer(v)
"""
JUDGE = "def fair(output, case): return int(output != 'no')\n"
#: With the gate's exit status. Rule 1 passed the last two.
CANDIDATES = {"ruined": 1, "down": 3, "careless": 1, "forgetful": 3}
#: Three slices of 50 cases, of which `old` fails the first 10. Each step fails 2 more.
SHOP = """
def answer(v, fails):
    part, place = divmod(int(v["q"][1:]), 50)
    return {"output": "no" if fails(part, place) else v["q"], "cost": 0.01}
async def old(v): return answer(v, lambda part, place: place < 10)
async def swap(v): return answer(v, lambda part, place: 6 <= place < (20 if part == 0 else 14))
async def step1(v): return answer(v, lambda part, place: place < 12)
async def step2(v): return answer(v, lambda part, place: place < 14)
async def step3(v): return answer(v, lambda part, place: place < 16)
async def broken(v): return answer(v, lambda part, place: place < (24 if part == 1 else 14))
def prefers(output, other, case): return "tie" if output == other else "ab"[output == "no"]
"""
SIGNED = "--name lead --reason Meant"


class Story:
    def __init__(self):
        #: Each JSON document, by the command, route or tool that gave it.
        self.replies = {}

    def tell(self):
        self._set_up()
        release = self._gate()
        self._read(release)
        self._over_http(release)
        asyncio.run(self._over_mcp(release))
        self._swap_and_promote()
        self._edit_the_suite()
        self._gate_an_agent_and_a_classifier()
        return self.replies

    def erase(self):
        """Apart, so that bundles can be had from before it."""
        assert self._say("forget --case router/{case} --yes", case=self._router_case)["done"]
        self._say("prune --keep-days 30")
        self._say("delete suite other --yes")

    def _say(self, command, status=0, **values):
        result = cli(*shlex.split(command.format(**values)), "--json")
        assert result.returncode == status, (command, result.stdout, result.stderr)
        assert result.stdout, (command, result.stderr)
        self.replies[command] = json.loads(result.stdout)
        return self.replies[command]

    def _set_up(self):
        Path("bot.py").write_text(BOT)
        Path("judge.py").write_text(JUDGE)
        cases = [
            case | {"tag:kind": "ab"[n % 2], "critical": n == 1}
            for n, case in enumerate(echo_cases(40))
        ]
        names = ("good", "bad", *CANDIDATES)
        write_suite(
            cases,
            scorers={
                "task": {"type": "judge", "judge": "fair"},
                "faithfulness": {"type": "judge", "judge": "fair"},
                "safety": {"type": "contains", "value": "BOOM", "negate": True},
            },
            judges={"fair": {"python": "judge:fair", "scale": "binary"}},
            targets={name: {"python": f"bot:{name}"} for name in names},
            gate={"repeats": 2, "p95_ms": 500, "max_latency_rise": 0.5},
        )
        labelled = [
            {"id": n, "input": "q", "output": "no" if n % 2 else f"yes {n}", "context": "q"}
            | {"rater:model": 1 - n % 2, "tag:half": n // 50}
            for n in range(100)
        ]
        write_csv("audit.csv", labelled)
        now = datetime.now(UTC)
        traces = [
            {"id": n, "timestamp": now, "q": f"q{n}", "tag:kind": "ab"[n % 2]} for n in range(40)
        ]
        write_csv("traces.csv", traces)
        write_csv("more.csv", [{"id": "extra", "q": "q1", "expected": "q1"}])
        self._say("estimate suite.yaml -t good")
        self._say("baseline pin suite.yaml -t good --repeats 4")
        self._say("audit import audit.csv --name task --dimension task")
        self._say("audit import audit.csv --name grounding --dimension faithfulness")
        self._say("calibrate fair --audit-set task")
        self._say("calibrate fair --audit-set grounding")
        self._say("traces import traces.csv --suite tiny")
        self._say("baseline export suite.yaml -o baseline.json")

    def _gate(self):
        self._say("gate suite.yaml -t good --layer smoke")
        self._say("gate suite.yaml -t good --baseline baseline.json")
        self._say("gate suite.yaml -t good --layer replay")
        for name, status in CANDIDATES.items():
            self._say(f"gate suite.yaml -t {name}", status)
        release = self._say("gate suite.yaml -t bad", status=1)["release"]
        self._say("review {release} --real --name lead", release=release)
        self._say("override {release} --name lead --reason Known", release=release)
        return release

    def _read(self, release):
        run = self._say("run suite.yaml -t bad")["run"]
        assert cli("receipt", "bundle", release, "-o", "bundle.zip").returncode == 0
        with time_machine.travel(datetime.now(UTC) - timedelta(days=40)):  # so that it is due
            assert cli("jobs", "add", "coverage", "tiny").returncode == 0
        for command in (
            *("runs", "samples {run}", "releases", "releases {release}", "regressions", "log"),
            *("false-alarms tiny", "thresholds tiny max_drop=0.6", "explain {release}"),
            *("drift tiny", "coverage tiny", "baseline list tiny", "suite prompt tiny"),
            *("cases list tiny", "traces list tiny", "incidents add tiny Wrong --trace 3"),
            *("incidents list tiny", "receipt verify", "receipt verify bundle.zip"),
            *("receipt reproduce {release}", "judges list", "audit list", "providers list"),
            *("audit draw {run} --name drawn --dimension task", "tokens create ci", "tokens list"),
            *("jobs list", "jobs run-due", "alerts list", "doctor"),
            *("run --resume {run}", "cases lint tiny"),
            *("cases generate tiny -n 2", "cases drafts tiny"),
        ):
            self._say(command, run=run, release=release)
        assert cli("suite", "create", "other", "--prompt", "{{q}}").returncode == 0
        self._say("cases import other more.csv")

    def _swap_and_promote(self):
        self._write_shop()
        self._say("baseline pin shop/suite.yaml -t old")
        self._say("compare shop/suite.yaml -t old -t swap -t broken --judge prefers")
        swapped = self._say("gate shop/suite.yaml -t swap")
        assert [cell["slice"] for cell in swapped["cells"] if cell["within_churn"]] == ["part=0"]
        for step in ("step1", "step2"):
            passed = self._say(f"gate shop/suite.yaml -t {step}")
            self._say("baseline promote {release}", release=passed["release"])
        assert self._say("gate shop/suite.yaml -t step3", status=3)["creep"]

    def _edit_the_suite(self):
        blocked = self._say("gate shop/suite.yaml -t broken", status=1)
        self._say("patterns {release}", release=blocked["release"])
        self._say("rescore {run} --scorer contains --set value=o", run=blocked["candidate"]["run"])
        self._write_shop(without=range(64, 74))
        assert self._say("gate shop/suite.yaml -t broken", status=3)["unedited"]["holds"]
        assert self._say(f"baseline accept shop/suite.yaml {SIGNED}")["accepted"]
        self._say("gate shop/suite.yaml -t broken")
        self._say("baseline export shop/suite.yaml -o shop/baseline.json")

    def _write_shop(self, without=()):
        cases = [c | {"tag:part": n // 50} for n, c in enumerate(echo_cases(150))]
        names = ("old", "swap", "step1", "step2", "step3", "broken")
        write_suite(
            [case for n, case in enumerate(cases) if n not in without],
            "shop",
            name="shop",
            judges={"prefers": {"python": "shop:prefers"}},
            targets={name: {"python": f"shop:{name}"} for name in names},
            gate={"repeats": "auto", "max_cost_rise": 0.5},
        )
        Path("shop/shop.py").write_text(SHOP)

    def _gate_an_agent_and_a_classifier(self):
        for example, folder in (("agent", "orders"), ("classifier", "router")):
            self._say(f"init {folder} --example {example}")
            self._say(f"baseline pin {folder}/suite.yaml -t current")
            self._say(f"baseline export {folder}/suite.yaml -o {folder}/baseline.json")
            blocked = self._say(f"gate {folder}/suite.yaml -t next", status=1)
        self._router_case = blocked["examples"][0]["case"]

    def _over_http(self, release):
        client = http_client()

        def ask(route, body=None, **values):
            method, path = route.format(release=release, **values).split()
            response = client.request(method, path, json=body)
            assert response.is_success, (route, response.text)
            self.replies[route] = response.json()
            return response.json()

        job = ask("POST /v1/gates", {"suite": "tiny", "target": "good"})["job"]
        self.replies["POST /v1/gates"] = {"job": job, "status": "queued"}  # the rest is a race
        wait_until(lambda: ask("GET /v1/jobs/{job}", job=job)["status"] in ("done", "failed"))
        for route in (
            *("/suites", "/suites/tiny", "/suites/tiny/cases", "/suites/tiny/coverage"),
            *("/suites/tiny/drift?kind=quality", "/runs", "/runs/{job}", "/runs/{job}/samples"),
            *("/releases", "/releases/{release}", "/releases/{release}/receipt"),
            "/releases/{release}/report?format=json",
        ):
            ask(f"GET /v1{route}", job=job)
        ask("POST /v1/suites", {"name": "third", "prompt": "{{q}}"})
        ask("POST /v1/suites/third/cases", {"cases": [{"q": "a", "expected": "b"}]})
        ask("POST /v1/regression/judges/calibrate", {"judge_id": "fair", "audit_set": "task"})

    async def _over_mcp(self, release):
        asked = {
            "list_suites": {},
            "add_golden": {"suite": "third", "case": {"q": "c", "expected": "d"}},
            "read_verdict": {"release": release},
            "read_failing_cases": {"release": release},
            "read_drift": {"suite": "tiny", "kind": "quality"},
        }
        async with Client(mcp_server()) as client:
            for tool, arguments in asked.items():
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content
                self.replies[f"MCP {tool}"] = result.structured_content
