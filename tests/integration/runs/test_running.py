"""The runner against a loopback provider."""

import asyncio
import itertools
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from slicewatch import InputError, RunStopped, Workspace
from tests.support.files import echo_cases, write_suite
from tests.support.programs import (
    SLICEWATCH,
    cli,
    cli_json,
    free_port,
    running,
    stored_bytes,
    wait_until,
)
from tests.support.provider import Answer

KEY = "sk-test-0123456789abcdef"


def suite_on(provider, cases, **target):
    return write_suite(
        echo_cases(cases), targets={"t": provider.target(**target)}, gate={"repeats": 1}
    )


def only_sample(workspace, suite):
    (sample,) = workspace.samples(workspace.run(suite, target="t").run)
    return sample


def test_a_sample_keeps_output_latency_tokens_and_cost(workspace, provider):
    provider.answer = lambda call: Answer("<think>q1?</think>q0", delay=0.05)
    sample = only_sample(workspace, suite_on(provider, 1, price={"input": 2, "output": 10}))
    assert (sample.prompt, sample.output) == ("q0", "<think>q1?</think>q0")
    assert (sample.outcome, sample.scores) == ("passed", {"task": 1})
    assert (sample.input_tokens, sample.output_tokens) == (7, 3)
    assert sample.cost == pytest.approx((7 * 2 + 3 * 10) / 1e6)
    assert sample.latency_ms >= 50


def test_only_what_is_set_is_sent(workspace, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    sample = only_sample(workspace, suite_on(provider, 1))
    assert provider.calls[0].body == {
        "model": "small",
        "messages": [{"role": "user", "content": "q0"}],
    }
    assert "authorization" not in provider.calls[0].headers
    assert sample.cost is None


def test_a_case_temperature_wins_and_a_refusal_says_so(workspace, provider):
    provider.answer = lambda call: Answer("Unsupported parameter: 'temperature'", status=400)
    cases = echo_cases(1, temperature="0")
    suite = write_suite(cases, targets={"t": provider.target(temperature=1)}, gate={"repeats": 1})
    assert "refuses temperature 0. Remove" in only_sample(workspace, suite).error
    assert [call.body["temperature"] for call in provider.calls] == [0]


@pytest.mark.parametrize("text", [None, "q0", "<think>q0"])
def test_a_truncated_answer_never_passes(workspace, provider, text):
    provider.answer = lambda call: Answer(text, truncated="think" not in str(text))
    sample = only_sample(workspace, suite_on(provider, 1))
    assert (sample.truncated, sample.outcome, sample.scores) == (True, "failed", {"task": 0})


def test_persistent_errors_are_counted_and_hold_the_gate(workspace, provider):
    suite = suite_on(provider, 10)
    workspace.pin_baseline(suite, target="t")
    provider.answer = lambda call: (
        Answer("boom", 500) if call.prompt in ("q3", "q7") else call.prompt
    )
    provider.calls.clear()
    run = workspace.run(suite, target="t")
    assert (run.samples, run.passed, run.failed, run.errors, run.unscored) == (10, 8, 0, 2, 0)
    assert Counter(call.prompt for call in provider.calls)["q3"] == 4
    errors = list(workspace.samples(run.run, outcome="error"))
    assert [(each.case, each.scores) for each in errors] == [
        ("c3", {"task": None}),
        ("c7", {"task": None}),
    ]
    release = cli_json("gate", suite, "--run", run.run, status=3)
    assert f"slicewatch samples {run.run} --outcome error" in release["reasons"][-1]


def test_repeats_are_fresh_answers_and_one_case(workspace, provider):
    letters = iter(["A", "B", "q0"])
    provider.answer = lambda call: next(letters)
    run = workspace.run(suite_on(provider, 1), target="t", repeats=3)
    assert sorted(sample.output for sample in workspace.samples(run.run)) == ["A", "B", "q0"]
    assert (run.cells[0].cases, run.cells[0].value) == (1, pytest.approx(1 / 3))


def test_concurrency_is_used_and_never_exceeded(workspace, provider):
    provider.answer = lambda call: Answer(call.prompt, delay=0.3)
    workspace.run(suite_on(provider, 12), target="t", concurrency=4)
    assert provider.most_at_once == 4


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_and_is_not_latency(workspace, provider, as_date):
    def answer(call):
        moment = format_datetime(datetime.now(UTC) + timedelta(seconds=3), usegmt=True)
        refusal = Answer("slow down", 429, {"Retry-After": moment if as_date else "2"})
        return refusal if len(provider.calls) == 1 else call.prompt

    provider.answer = answer
    sample = only_sample(workspace, suite_on(provider, 1))
    waited = provider.calls[1].at - provider.calls[0].at
    assert sample.outcome == "passed"
    assert sample.latency_ms / 1000 < 2 <= waited + 0.01


def test_a_day_long_retry_after_stops_a_run_that_resumes(workspace, provider):
    refusal = Answer("quota", 429, {"Retry-After": "86400"})
    provider.answer = lambda call: refusal if call.prompt == "q3" else call.prompt
    result = cli("run", suite_on(provider, 6, concurrency=1), "--target", "t")
    (run,) = workspace.runs()
    assert (result.returncode, run.status, run.samples) == (3, "stopped", 3)
    assert "86,400 seconds" in result.stderr
    assert f"--resume {run.run}" in result.stderr
    provider.answer = lambda call: call.prompt
    assert workspace.resume(run.run).passed == 6
    assert len(provider.calls) == 7


def test_a_refused_key_stops_at_once_and_is_named_but_never_shown(provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    provider.answer = lambda call: Answer(f"bad key {call.headers['authorization']}", 401)
    result = cli(
        "run",
        suite_on(provider, 50, api_key_env="MY_KEY", concurrency=2),
        "--target",
        "t",
        command=SLICEWATCH,
    )
    assert result.returncode == 2
    assert "MY_KEY" in result.stderr
    assert len(provider.calls) <= 2
    assert provider.calls[0].headers["authorization"] == f"Bearer {KEY}"
    stored = stored_bytes()
    assert b"bad key" in stored
    assert KEY not in result.stdout + result.stderr + stored.decode("latin-1")


def test_a_missing_key_is_refused_before_anything_is_written(workspace, provider):
    with pytest.raises(InputError, match="MY_KEY is not set"):
        workspace.run(suite_on(provider, 1, api_key_env="MY_KEY"), target="t")
    assert not workspace.path.exists()


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Answer("late", delay=30), "No answer within 0.5 s"),
        (
            Answer(raw='{"choices": [{"message": {"content": "q0"}, "finish_reason": "error"}]}'),
            "broke off",
        ),
        (Answer(raw="<html>Sign in</html>"), "Not a chat completion"),
        (Answer("moved", 307, {"Location": "/elsewhere/chat/completions"}), "HTTP 307"),
    ],
)
def test_an_unusable_reply_is_an_error(workspace, provider, answer, error):
    provider.answer = lambda call: answer
    assert error in only_sample(workspace, suite_on(provider, 1, timeout=0.5, retries=0)).error
    assert len(provider.calls) == 1


def test_a_server_that_is_not_running_is_named(workspace, provider):
    suite = suite_on(provider, 1, api_base=f"http://127.0.0.1:{free_port()}/v1", retries=0)
    assert "that it is running" in only_sample(workspace, suite).error


def test_an_outage_is_not_retried_for_every_sample(workspace, provider):
    provider.answer = lambda call: Answer("down", 503)
    run = workspace.run(suite_on(provider, 200, retries=1), target="t")
    assert (run.status, run.errors) == ("finished", 200)
    assert len(provider.calls) <= 200 + 16 + 16  # the first 16 failures, and those then in flight
    with pytest.raises(InputError, match="none of its samples has a score"):
        workspace.pin_baseline("tiny", run=run.run)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, "cancel"])
def test_a_run_that_is_ended_halfway_resumes(workspace, provider, ending):
    numbers = itertools.count()
    provider.answer = lambda call: Answer(call.prompt, delay=0 if next(numbers) < 20 else 600)
    suite = suite_on(provider, 40, concurrency=4)
    with running(
        [*SLICEWATCH, "run", suite, "--target", "t"], stderr=subprocess.PIPE, text=True
    ) as process:
        wait_until(lambda: len(provider.calls) == 24 and workspace.runs()[0].samples == 20)
        run = workspace.runs()[0]
        assert run.status == "running"
        if ending == "cancel":
            with pytest.raises(InputError, match="still running in another process"):
                workspace.resume(run.run)
            workspace.cancel(run.run)
        else:
            process.send_signal(ending)
        message = process.communicate()[1]
    assert "Traceback" not in message
    assert (f"--resume {run.run}" in message) == (ending != signal.SIGKILL)
    assert workspace.runs()[0].status == ("cancelled" if ending == "cancel" else "interrupted")

    provider.answer = lambda call: call.prompt
    resumed = cli_json("run", "--resume", run.run)
    assert (resumed["run"], resumed["samples"], resumed["passed"]) == (run.run, 40, 40)
    assert len(provider.calls) == 40 + 4  # only the calls in flight are paid twice
    with closing(sqlite3.connect(workspace.path)) as store:
        assert store.execute("SELECT count(*) FROM sample").fetchone() == (40,)


def test_resume_keeps_the_stored_suite_and_asks_errors_again(workspace, provider):
    script = {"q0": Answer("no", 400), "q2": Answer("", 401)}
    provider.answer = lambda call: script.get(call.prompt, call.prompt)
    with pytest.raises(RunStopped) as stopped:
        workspace.run(suite_on(provider, 3, concurrency=1), target="t")
    script.clear()
    suite_on(provider, 9)
    run = workspace.resume(stopped.value.run)
    assert (run.samples, run.passed) == (3, 3)
    assert workspace.resume(run.run) == run
    assert [call.prompt for call in provider.calls] == ["q0", "q1", "q2", "q0", "q2"]


def test_progress_is_reported_and_a_notebook_loop_is_no_obstacle(provider):
    seen = []

    async def in_a_notebook():
        return Workspace(on_progress=seen.append).run(suite_on(provider, 5), target="t")

    assert asyncio.run(in_a_notebook()).passed == 5
    assert {each.step: (each.done, each.total) for each in seen} == {
        "sampling": (5, 5),
        "scoring": (5, 5),
    }


def test_calls_in_flight_shrink_to_what_the_server_takes_and_grow_again(workspace, provider):
    in_flight = []

    def answer(call):
        in_flight.append(provider.busy)
        crowded = len(provider.calls) < 150 and provider.busy >= 4
        return Answer("slow down", 429) if crowded else Answer(call.prompt, delay=0.03)

    provider.answer = answer
    suite = write_suite(echo_cases(500), targets={"t": provider.target(concurrency=32)})
    assert workspace.run(suite, target="t", repeats=1).passed == 500
    assert len(provider.calls) - 500 < 60
    assert max(in_flight[150:]) > 12
