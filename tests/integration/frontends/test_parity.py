"""The same things, done through the command line, Python, HTTP and MCP, come out the same."""

import asyncio
from pathlib import Path

from mcp import Client

from slicewatch import InputError, Workspace
from tests.support.files import echo_cases, write_suite
from tests.support.front_ends import http_client, mcp_server
from tests.support.programs import cli, cli_json, wait_until

BOT = """
def old(v): return v["q"]
def new(v): return "no" if int(v["q"][1:]) % 4 == 1 else v["q"]
"""


class Commands:
    def run(self, target):
        return cli_json("run", "tiny", "--target", target)

    def gate(self, target):
        return cli_json("gate", "tiny", "--target", target, status=1)

    def refusal(self, target):
        return cli("gate", "tiny", "--target", target).stderr.removeprefix("Error: ").strip()


class Python:
    def run(self, target):
        return Workspace().run("tiny", target=target).to_dict()

    def gate(self, target):
        return Workspace().gate("tiny", target=target).to_dict()

    def refusal(self, target):
        try:
            return self.gate(target)
        except InputError as error:
            return str(error)


class Http:
    def __init__(self):
        self.client = http_client()

    def run(self, target):
        return self._ended("runs", target)["run"]

    def gate(self, target):
        return self._ended("gates", target)["release"]

    def refusal(self, target):
        return self._post("gates", target).json()["detail"]

    def _post(self, route, target):
        return self.client.post(f"/v1/{route}", json={"suite": "tiny", "target": target})

    def _ended(self, route, target):
        address = self._post(route, target).headers["location"]
        wait_until(lambda: self.client.get(address).json()["progress"] is None)
        return self.client.get(address).json()


class Mcp:
    def run(self, target):
        return self._call("run", target).structured_content

    def gate(self, target):
        return self._call("gate", target).structured_content

    def refusal(self, target):
        return self._call("gate", target).content[0].text.partition("gate: ")[2]

    def _call(self, tool, target):
        async def call():
            async with Client(mcp_server()) as client:
                return await client.call_tool(tool, {"suite": "tiny", "target": target})

        return asyncio.run(call())


def task_cells(document, *names):
    cells = [cell for cell in document["cells"] if cell["dimension"] == "task"]
    return {cell["slice"]: [cell[name] for name in names] for cell in cells}


def test_four_front_ends_agree(workspace):
    Path("bot.py").write_text(BOT)
    suite = write_suite(
        [case | {"tag:kind": "ab"[n % 2]} for n, case in enumerate(echo_cases(24))],
        targets={name: {"python": f"bot:{name}"} for name in ("old", "new")},
    )
    workspace.run(suite, target="old")
    front_ends = [Commands(), Python(), Http(), Mcp()]
    # A server names no file of its machine.
    (unpinned,) = {each.refusal("new").replace(str(suite.resolve()), "tiny") for each in front_ends}
    assert "slicewatch baseline pin tiny" in unpinned
    workspace.pin_baseline("tiny", target="old", repeats=3)
    (unknown,) = {each.refusal("nwe") for each in front_ends}
    assert '"new"' in unknown

    runs = [each.run("new") for each in front_ends]
    for run in runs:
        assert task_cells(run, "value") == {"all": [0.75], "kind=a": [1], "kind=b": [0.5]}
        assert (run["manifest"], run["judges"]) == (runs[0]["manifest"], runs[0]["judges"])

    figures = ("status", "baseline", "candidate", "p_value")
    first, *others = (each.gate("new") for each in front_ends)
    assert (first["verdict"], task_cells(first, "status")["kind=b"]) == ("block", ["regressed"])
    for release in others:
        assert task_cells(release, *figures) == task_cells(first, *figures)
        for name in ("verdict", "headline", "reasons", "layer", "moved"):
            assert release[name] == first[name]
    actors = [event["who"] for event in cli_json("log", "--action", "release")["events"]]
    assert (len(actors), actors.count("token client")) == (4, 1)
