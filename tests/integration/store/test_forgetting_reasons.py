"""A judge's reason goes with its own case or trace, and with no other."""

import json

import pytest

from tests.support.files import echo_cases, write_suite
from tests.support.programs import cli_json, stored_bytes
from tests.support.traffic import Traffic, send

ALIKE = "The answer is polite, and it is right"


def judged_suite(provider, reason_for):
    def answer(call):
        if call.body["model"] != "judge":
            return call.prompt
        return json.dumps({"reason": reason_for(json.loads(call.prompt)["answer"]), "score": 1})

    provider.answer = answer
    return write_suite(
        echo_cases(3),
        scorers={"task": {"type": "judge", "judge": "strict"}},
        judges={"strict": provider.target(model="openai/judge", scale="binary", rubric="Ok?")},
        targets={"t": provider.target()},
        gate={"repeats": 1},
    )


@pytest.mark.filterwarnings("ignore:.*were forgotten")
@pytest.mark.parametrize("of_the_forgotten", [ALIKE, f"{ALIKE} on Quixby", f"{ALIKE}; on Quixby"])
def test_other_cases_keep_a_reason_that_is_the_same_or_begins_so(
    workspace, provider, of_the_forgotten
):
    suite = judged_suite(provider, lambda said: of_the_forgotten if said == "q0" else ALIKE)
    before = workspace.run(suite, target="t").run
    assert cli_json("forget", "--case", "tiny/c0", "--yes")["goes"]["reasons"] == 1
    assert b"Quixby" not in stored_bytes()
    provider.calls.clear()
    for run in (before, workspace.run(suite, target="t").run):
        reasons = {each.case: each.reasons["task"] for each in workspace.samples(run)}
        assert reasons == {"c1": ALIKE, "c2": ALIKE}
    assert {call.body["model"] for call in provider.calls} == {"small"}


def test_a_reason_that_only_the_cache_has_goes_with_its_trace(workspace, provider):
    judged_suite(provider, lambda said: f"Quixby said {said}")
    send(workspace, Traffic().rows(1))
    workspace.score_traces("tiny")
    assert b"Quixby" in stored_bytes()
    cli_json("forget", "--trace", "t0", "--yes")
    assert b"Quixby" not in stored_bytes()
