"""A team at work, through public interfaces alone. It fills a store, and notes every reply."""

import asyncio
import json
import shlex
from datetime import UTC, datetime
from pathlib import Path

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
#: Rule 1 passed the last two, and later rules don't.
CANDIDATES = ("ruined", "down", "careless", "forgetful")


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
        return self.replies

    def _say(self, command, status=0, **values):
        result = cli(*shlex.split(command.format(**values)), "--json")
        assert status in (None, result.returncode), (command, result.stderr)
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
            | {"rater:model": 1 - n % 2}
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
        for name in CANDIDATES:
            self._say(f"gate suite.yaml -t {name}", status=None)
        release = self._say("gate suite.yaml -t bad", status=1)["release"]
        self._say("review {release} --real --name lead", release=release)
        self._say("override {release} --name lead --reason Known", release=release)
        return release

    def _read(self, release):
        run = self._say("run suite.yaml -t bad")["run"]
        assert cli("receipt", "bundle", release, "-o", "bundle.zip").returncode == 0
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
            "run --resume {run}",
        ):
            self._say(command, status=None, run=run, release=release)
        assert cli("suite", "create", "other", "--prompt", "{{q}}").returncode == 0
        self._say("cases import other more.csv")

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
