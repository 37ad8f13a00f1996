"""A gain does not show that nothing broke, where the gate could see no drop."""

import pytest

from tests.support.files import write_suite
from tests.support.programs import cli, cli_json


@pytest.mark.parametrize(
    ("is_right_before", "metrics", "blind", "scores"),
    [
        (lambda _: False, {}, "task", (0, 1)),
        (lambda n: n % 2, {"format": {"type": "contains", "value": "never"}}, "format", (0.5, 1)),
    ],
)
def test_it_holds_as_the_gate_does(provider, is_right_before, metrics, blind, scores):
    def answer(call):
        if "examples" in call.prompt:
            return "```\nOne word. {{q}}\n```"
        number = int(call.prompt.split()[-1])
        is_right = "One word" in call.prompt or is_right_before(number)
        return f"word{number}" if is_right else f"It is word{number}."

    provider.answer = answer
    cases = [
        {"id": f"c{n}", "q": f"say {n}", "expected": f"word{n}", "tag:odd": n % 2}
        for n in range(48)
    ]
    write_suite(cases, targets={"t": provider.target()}, metrics=metrics)
    found = cli_json("improve", "suite.yaml", "-t", "t", "--max-calls", 240, status=3)
    assert (found["before"], found["after"]) == scores
    assert (found["verdict"], found["is_better"]) == ("hold", False)
    assert f"next to nothing in {blind}" in found["reason"]
    assert cli("improve", "tiny", "--accept", found["job"]).returncode == 2
