import json
import re

import pytest

from slicewatch.improve.proposals import prompt_in
from tests.support.files import write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer


class Speller:
    """Long words are right only if it is to be careful. Short ones are wrong if it shouts."""

    def __init__(self, provider, proposal, **settings):
        self.provider, self.proposal, provider.answer = provider, proposal, self.answer
        kinds = ["long"] * 90 + ["short"] * 30
        cases = [
            {"id": f"c{n}", "q": f"{kind} {n}", "expected": f"word{n}", "tag:kind": kind}
            for n, kind in enumerate(kinds)
        ]
        write_suite(cases, targets={"t": provider.target(**settings)})

    def answer(self, call):
        told = " ".join(each["content"] for each in call.body["messages"])
        if told.startswith("You improve"):
            return self.proposal(json.loads(call.prompt))
        kind, number = call.prompt.split()[-2:]
        is_right = "careful" in told if kind == "long" else "shout" not in told
        return f"word{number}" if is_right else "wrong"

    def improve(self, calls=400, status=0):
        found = cli_json("improve", "suite.yaml", "-t", "t", "--max-calls", calls, status=status)
        assert found["calls"] == len(self.provider.calls) <= calls
        return found


def prompt_now(workspace):
    return workspace._context.find("tiny").suite.definition.prompt[-1].content


def test_a_better_prompt_is_proven_on_unseen_cases_and_saved_only_when_accepted(
    workspace, provider
):
    found = Speller(provider, lambda _: "```\nBe careful. {{q}}\n```").improve()
    assert (found["before"], found["after"], found["verdict"]) == (0.25, 1, "pass")
    assert (found["prompt"], found["is_better"]) == ("Be careful. {{q}}", True)
    last = max(at for at, each in enumerate(provider.calls) if "examples" in each.prompt)
    gated = {each.prompt.split()[-1] for each in provider.calls[-120:]}
    assert len(gated) == 60
    assert gated.isdisjoint(each.prompt.split()[-1] for each in provider.calls[: last + 1])
    assert (prompt_now(workspace), workspace.releases(), workspace.runs()) == ("{{q}}", [], [])
    cli_json("improve", "tiny", "--accept", found["job"])
    assert prompt_now(workspace) == "Be careful. {{q}}"


def test_a_prompt_that_lifts_the_total_and_breaks_a_slice_is_refused(workspace, provider):
    found = Speller(provider, lambda _: "```\nBe careful, and shout.\n```").improve(status=1)
    assert (found["before"], found["after"], found["verdict"]) == (0.25, 0.75, "block")
    assert "kind=short" in found["reason"]
    assert cli("improve", "tiny", "--accept", found["job"]).returncode == 2
    assert prompt_now(workspace) == "{{q}}"


@pytest.mark.parametrize(
    ("proposal", "counted"),
    [
        (
            lambda asked: f"```Be careful: {asked['examples'][0]['expected']}. {{{{q}}}}```",
            "leaking",
        ),
        (lambda _: "I would rather not.", "unusable_replies"),
        (lambda _: "```Be careful with {{other}}```", "unusable_replies"),
    ],
)
def test_a_proposal_with_an_expected_answer_or_no_prompt_is_never_tried(
    provider, proposal, counted
):
    found = Speller(provider, proposal).improve(status=3)
    assert (found["prompt"], found["before"], found["after"]) == ("{{q}}", 0.25, 0.25)
    assert found[counted] == found["proposed"] > 0


@pytest.mark.parametrize("calls", [40, 97])
def test_a_small_cap_holds(provider, calls):
    speller = Speller(provider, lambda _: f"```Be careful {len(provider.calls)}x. {{{{q}}}}```")
    done = cli("improve", "suite.yaml", "-t", "t", "--max-calls", calls)
    assert (done.returncode in (0, 3), len(speller.provider.calls) <= calls) == (True, True)


@pytest.mark.parametrize("after", [20, 45, 150])
def test_a_search_that_was_stopped_goes_on_and_pays_for_nothing_twice(provider, after):
    speller = Speller(provider, lambda _: "```\nBe careful. {{q}}\n```", concurrency=1)
    whole = speller.improve()["calls"]
    provider.calls.clear()
    provider.answer = lambda c: (
        speller.answer(c) if len(provider.calls) <= after else Answer(status=401)
    )
    stopped = cli("improve", "suite.yaml", "-t", "t", "--max-calls", 400)
    provider.answer, refused = speller.answer, len(provider.calls) - after
    job = re.search(r"--resume (job-\w+)", stopped.stderr)[1]
    assert cli_json("run", "--resume", job)["after"] == 1
    assert len(provider.calls) - refused == whole


def test_instructions_alone_take_the_place_of_the_system_message():
    old = "[system]\nBe brief.\n\n[user]\n{{q}}"
    assert prompt_in("Here:\n```text\nBe kind.\n```", old) == "[system]\nBe kind.\n\n[user]\n{{q}}"
