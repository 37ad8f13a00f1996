"""Cancelling a search for a rubric or a prompt stops its calls, and it pays for nothing twice."""

import pytest

from slicewatch.jobs import lifecycle
from tests.support.files import write_suite
from tests.support.programs import cli, cli_json
from tests.support.teachable import Teachable


def cancelled_at(call, workspace, provider, *command):
    """Returns the job."""
    usual, ctx, jobs = provider.answer, workspace._context, []

    def answer(asked):
        if len(provider.calls) >= call and not jobs:
            jobs.append(lifecycle.active(ctx)[0].job)
            workspace.cancel(jobs[0])
        return usual(asked)

    provider.answer = answer
    assert (cli(*command).returncode, lifecycle.get(ctx, jobs[0]).status) == (3, "cancelled")
    return jobs[0]


def are_all_different(calls):
    return len({str(each.body) for each in calls}) == len(calls)


@pytest.mark.parametrize("name", ["set", "run-7"])
def test_tuning_ends_with_the_calls_in_flight(workspace, provider, name):
    (judge := Teachable(provider)).label(40, name)
    command = "judges", "tune", "strict", "--audit-set", name, "--suite", judge.file
    job = cancelled_at(5, workspace, provider, *command)
    assert len(provider.calls) == 20  # the half that it tunes on, which is asked at once
    found = cli_json("run", "--resume", job)
    assert (found["version"], found["attempt"], found["is_better"]) == (2, 1, True)
    assert are_all_different(provider.calls)


@pytest.mark.parametrize(("call", "at_most"), [(2, 12), (19, 19), (55, 67)])
def test_improving_ends_with_the_step_that_it_is_in(workspace, provider, call, at_most):
    """It scores 12 cases and 6 more, asks for a prompt, and has made 43 calls when it gates 24."""

    def answer(asked):
        if "examples" in asked.prompt:
            return "```\nOne word. {{q}}\n```"
        number = int(asked.prompt.split()[-1])
        return f"word{number}" if "One word" in asked.prompt or number % 2 else "no"

    provider.answer = answer
    cases = [{"id": f"c{n}", "q": f"say {n}", "expected": f"word{n}"} for n in range(48)]
    write_suite(cases, targets={"t": provider.target(concurrency=1)})
    command = "improve", "suite.yaml", "-t", "t", "--max-calls", 240
    job = cancelled_at(call, workspace, provider, *command)
    assert len(provider.calls) <= at_most
    found = cli_json("run", "--resume", job)
    assert (found["after"], found["verdict"], found["calls"]) == (1, "pass", len(provider.calls))
    assert are_all_different(provider.calls)
