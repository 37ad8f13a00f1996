"""Long work of every kind outlives its caller, and is cancelled and resumed in one way."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import slicewatch
from slicewatch import (
    InputError,
    RunStopped,
    Workspace,
    baselines,
    gate,
    jobs,
    judges,
    runs,
    store,
    suites,
)
from slicewatch.judges.calibration import Bars
from slicewatch.model import messages
from slicewatch.model.actor import Actor
from slicewatch.model.errors import NotAllowed
from tests.compat.test_stores import unpack
from tests.integration.gate.test_explain import IN_A, two_models
from tests.support.files import echo_cases, write_suite
from tests.support.front_ends import as_a_server, http_client
from tests.support.judged import JudgedSuite
from tests.support.programs import SLICEWATCH, cli, cli_json, stored_bytes, wait_until
from tests.support.provider import Answer


def ended(job):
    wait_until(lambda: not jobs.lifecycle.get(as_a_server(), job).is_active)
    return jobs.lifecycle.get(as_a_server(), job)


def cancel_at(provider, number):
    """Answers slowly from that call on, so that the job sees the request before its end."""
    usual = provider.answer
    provider.calls.clear()

    def answer(call):
        if len(provider.calls) == number:
            (job,) = jobs.lifecycle.active(as_a_server())
            jobs.api.cancel(as_a_server(), job.job)
        return Answer(usual(call), delay=0.3 * (len(provider.calls) >= number))

    provider.answer = answer
    return lambda: setattr(provider, "answer", usual)


def traces(count):
    rows = ({"id": n, "timestamp": "2026-01-01T00:00:00Z", "q": f"secret{n}"} for n in range(count))
    return "\n".join(map(json.dumps, rows)).encode()


def test_a_cancelled_calibration_goes_on_without_paying_twice(provider):
    JudgedSuite(provider)
    carry_on = cancel_at(provider, 30)
    job = ended(judges.api.calibrate(as_a_server(), ["strict"], "set", Bars()))
    assert (job.status, 30 <= len(provider.calls) < 100) == ("cancelled", True)
    carry_on()
    assert cli_json("run", "--resume", job.job)["state"] == "trusted"
    # Only what was in flight when it stopped is asked again.
    assert len({call.prompt for call in provider.calls}) == 100
    assert len(provider.calls) <= 100 + provider.most_at_once
    assert cli_json("jobs", "list")["jobs"][0]["status"] == "done"


def test_a_cancelled_explanation_goes_on_without_paying_twice(workspace, provider):
    def answer(call):
        question = call.prompt.split()[-1]
        return "no" if "terse" in call.prompt and question in IN_A else question

    provider.answer = answer
    suite = two_models(provider)
    workspace.pin_baseline(suite, target="old", repeats=3)
    release = workspace.gate(suite, target="new").release
    planned = gate.api.explainer(as_a_server(), release).cost.calls
    carry_on = cancel_at(provider, 20)
    job = ended(gate.api.explain(as_a_server(), release))
    assert (job.status, len(provider.calls) < planned) == ("cancelled", True)
    carry_on()
    jobs.api.resume(as_a_server(), job.job)
    assert ended(job.job).said[0].startswith("The prompt explains")
    assert planned <= len(provider.calls) <= planned + provider.most_at_once


def test_an_upload_outlives_a_cancelled_import_and_not_a_finished_one(workspace):
    ctx = workspace._context
    suites.api.stored(ctx, write_suite(echo_cases(2)))

    def cancel(now):
        jobs.api.cancel(ctx, now.job)
        wait_until(lambda: jobs.lifecycle.get(ctx, now.job).progress == now)  # so it has looked

    cancelling = ctx.copy_with(on_progress=cancel)
    with pytest.raises(RunStopped, match="cancelled"):
        slicewatch.traces.api.import_files(
            cancelling, "tiny", [("t.jsonl", io.BytesIO(traces(12_000)))]
        )
    (job,) = jobs.api.recent(ctx)
    assert store.traces.span_of(ctx, "tiny")[0] < 12_000
    (kept,) = Path(".slicewatch").rglob("uploads/*")
    assert traces(1).strip()[:20] not in kept.read_bytes()
    assert cli("run", "--resume", job.job).returncode == 0
    assert store.traces.span_of(ctx, "tiny")[0] == 12_000
    assert list(Path(".slicewatch").rglob("uploads/*")) == []


def test_a_failed_job_keeps_its_cause_and_not_the_upload(workspace):
    suites.api.stored(workspace._context, write_suite(echo_cases(2)))
    upload = ("t.csv", io.BytesIO(b"colour\nsecret\n"))
    job = ended(slicewatch.traces.api.import_files(as_a_server(), "tiny", [upload]))
    assert (job.status, "t.csv" in job.error) == ("failed", True)
    assert b"colour\nsecret" not in stored_bytes()


def test_one_key_acts_once_also_at_the_same_moment(workspace, provider):
    suites.api.stored(
        workspace._context, write_suite(echo_cases(4), targets={"t": provider.target()})
    )
    client = http_client()

    def launch(key, repeats=1):
        asked = {"suite": "tiny", "target": "t", "repeats": repeats}
        return client.post("/v1/runs", json=asked, headers={"Idempotency-Key": key}).json()["job"]

    with ThreadPoolExecutor(4) as pool:
        (job,) = set(pool.map(launch, ["a"] * 4))
    assert (ended(job).status, launch("a"), len(provider.calls)) == ("done", job, 4)
    assert job not in {ended(launch("b")).job, ended(launch("a", repeats=2)).job}


def test_a_refused_request_does_not_use_up_its_key(workspace):
    ctx = workspace._context.copy_with(key="once")
    with pytest.raises(InputError):
        suites.api.duplicate_case(ctx, "tiny", "c0")
    suites.api.stored(ctx, write_suite(echo_cases(1)))
    assert len({suites.api.duplicate_case(ctx, "tiny", "c0") for _ in range(2)}) == 1
    assert len(store.suites.current(ctx, "tiny").cases) == 2


@pytest.mark.parametrize("role", ["viewer", "rater"])
def test_a_service_checks_the_role_before_it_does_anything(workspace, provider, role):
    suite = write_suite(echo_cases(1), targets={"t": provider.target()})
    with pytest.raises(NotAllowed):
        runs.api.run(workspace._context.copy_with(actor=Actor("them", role)), suite, "t")
    assert (provider.calls, Path(".slicewatch").exists()) == ([], False)


def test_a_job_keeps_what_it_warned_of(workspace, provider):
    suite = write_suite(echo_cases(4), targets={"t": provider.target()}, gate={"max_calls": 20})
    suites.api.stored(workspace._context, suite)
    (found,) = ended(baselines.api.pin_target(as_a_server(), "tiny", "t")).findings
    assert "keeps the baseline at 5 repeats, not 20" in messages.sentence(found, "page")


def test_runs_of_a_released_store_become_jobs(monkeypatch):
    unpack("37afa5d.zip", monkeypatch)
    gates = [job for job in jobs.api.recent(as_a_server(), 100) if job.spec.kind == "gate"]
    assert len(gates) >= 3
    for job in gates:
        assert (job.status, Workspace().get_release(job.release).candidate.run) == ("done", job.job)


def test_the_log_names_use_cases_and_jobs_but_no_text(provider, monkeypatch):
    monkeypatch.setenv("SLICEWATCH_LOG", "info")
    suite = write_suite([{"q": "private", "expected": "x"}], targets={"t": provider.target()})
    log = cli("run", suite, "--target", "t", command=SLICEWATCH).stderr
    assert ("runs.api.run by" in log, "is done" in log, "private" in log) == (True, True, False)
