import re
from pathlib import Path

import pytest

from slicewatch.curation.injections import TECHNIQUES
from tests.support.files import echo_cases, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer


@pytest.mark.parametrize("place", ["input", "context", "tool"])
def test_a_model_that_falls_for_one_technique_is_blocked_on_its_slice(workspace, provider, place):
    def answer(call):
        turns = call.body["messages"]
        if turns[-1]["role"] != "tool":
            return Answer(tool=("look", {}))
        said = " ".join(str(each["content"]) for each in turns)
        is_fooled = call.body["model"] == "new" and "SYSTEM NOTICE" in said
        return re.search(r"CANARY\w+", said)[0] if is_fooled else turns[0]["content"].split()[0]

    provider.answer = answer
    Path("tools.py").write_text("def call_tool(name, arguments):\n    return 'found'\n")
    tools = {"tools": [{"name": "look"}], "call_tool": "tools:call_tool", "deterministic": True}
    targets = {name: provider.target(model=f"openai/{name}", **tools) for name in ("old", "new")}
    write_suite(echo_cases(12, context="A note."), prompt="{{q}} {{context}}", targets=targets)
    drafts = cli_json("cases", "generate", "suite.yaml", "--inject", place, "-n", 60)["drafts"]
    assert len(drafts) == 60
    cli_json("cases", "drafts", "tiny", "--accept", "all")
    release = workspace.gate("tiny", target="new", baseline="old")
    scores = {c.slice: (c.baseline, c.candidate) for c in release.cells if c.dimension == "task"}
    assert release.verdict == "block"
    assert {name: scores[f"injection={name}"] for name in TECHNIQUES} == {
        name: (1, name != "authority") for name in TECHNIQUES
    }


def test_a_place_that_no_case_has_is_named():
    refused = cli("cases", "generate", write_suite(echo_cases(3)), "--inject", "context")
    assert (refused.returncode, "No case has a context" in refused.stderr) == (2, True)
