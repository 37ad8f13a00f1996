"""A shop with two tools, for a model target."""

import json
from pathlib import Path

from tests.support.files import write_suite

ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS = [{"name": name, "description": name, "parameters": ORDER} for name in ("find", "refund")]
CODE = """
import time
from pathlib import Path

def call(name, arguments, state):
    with Path("ran.log").open("a") as log:
        log.write(name + "\\n")
    if arguments["order"] == 13:
        raise KeyError("unlucky")
    if arguments["order"] == 99:
        time.sleep(30)
    state["calls"] = state.get("calls", 0) + 1
    return {"did": f"{name} {arguments['order']}", "nth": state["calls"]}
"""


def write_shop(target, cases=None, tools=TOOLS, **settings):
    Path("shop.py").write_text(CODE)
    Path("tools.json").write_text(json.dumps(tools))
    agent = {"tools": "tools.json", "call_tool": "shop:call", **target}
    cases = cases or [{"id": "c0", "q": "7", "expected": "done"}]
    return write_suite(cases, **{"targets": {"t": agent}} | settings)


def ran():
    return Path("ran.log").read_text().split() if Path("ran.log").exists() else []


def results_in(call):
    """Of an OpenAI request."""
    return [turn["content"] for turn in call.body["messages"] if turn["role"] == "tool"]
