import json
import signal
from collections import Counter

import pytest

from slicewatch import jobs
from slicewatch.store import batches
from tests.support.batches import BatchProvider
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.lineup import write_lineup
from tests.support.programs import SLICEWATCH, cli, cli_json, running, wait_until
from tests.support.provider import Answer
from tests.support.traffic import Traffic, send

PRICE = {"input": 1_000, "output": 1_000}  # a cent a call
MORE = ("--max-cost", 5)
BOTH = pytest.mark.parametrize("kind", ["openai", "anthropic"])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
    found = BatchProvider()
    found.answer = lambda call: "no" if call.prompt.endswith("7") else call.prompt
    yield found
    found.close()


def suite_of(server, kind="openai", cases=40, own=(), **settings):
    usual = {"model": f"{kind}/small", "api_base": server.address_for(kind), "price": PRICE}
    own = usual | dict(own)
    targets = {"direct": own, "batched": own | {"batch": True}}
    return write_suite(echo_cases(cases), targets=targets, **settings)


def outcomes(workspace, run):
    return {(each.case, each.repeat): each.outcome for each in workspace.samples(run.run)}


@BOTH
def test_a_pin_costs_half_and_gives_the_same_verdicts(workspace, server, kind):
    suite = suite_of(server, kind)
    direct = workspace.pin_baseline(suite, target="direct", repeats=3)
    batched = workspace.pin_baseline(suite, target="batched", repeats=3)
    assert outcomes(workspace, batched) == outcomes(workspace, direct)
    assert (len(server.calls), server.bill, len(server.batches)) == (120, 180, 1)
    assert (direct.cost, batched.cost) == pytest.approx((1.2, 0.6))
    release = workspace.gate(suite, target="direct")
    (cost,) = (each for each in release.cells if each.dimension == "cost")
    assert (release.verdict, cost.baseline, cost.candidate) == ("pass", 0.01, 0.01)


@BOTH
@pytest.mark.parametrize("then", ["resume", "again", "cancel"])
def test_a_batch_outlives_a_kill(workspace, server, kind, then):
    server.is_open = False
    pin = ["baseline", "pin", suite_of(server, kind), "-t", "batched", "--repeats", 2]
    with running([*SLICEWATCH, *pin]) as process:
        wait_until(lambda: server.batches)
        wait_until(lambda: "batch-0" in str(batches.every(workspace._context)) or then != "cancel")
        process.send_signal(signal.SIGKILL)
    run = workspace.runs()[0].run
    if then == "cancel":
        assert cli("cancel", run).returncode == 0
        assert (server.batches["batch-0"]["status"], server.bill) == ("cancelled", 0)
        return
    server.is_open = True
    done = cli_json(*(["run", "--resume", run] if then == "resume" else pin))
    assert jobs.api.recent(workspace._context)[0].spent.calls == 80
    assert (len(server.batches), server.bill, done["passed"], done["failed"]) == (1, 40, 72, 8)
    assert batches.every(workspace._context) == []


@BOTH
def test_a_submission_whose_answer_was_lost_is_found(workspace, server, kind):
    server.loses_answers = True
    run = workspace.run(suite_of(server, kind), target="batched", repeats=1)
    assert (len(server.batches), run.passed) == (1, 36)


@BOTH
def test_failed_and_expired_items_are_asked_again(workspace, server, kind):
    tries = Counter()

    def fate(call):
        tries[call.prompt] += 1
        unlucky = {"q1": "expired", "q2": "errored"} if tries[call.prompt] == 1 else {}
        return "errored" if call.prompt == "q3" else unlucky.get(call.prompt, "succeeded")

    server.fate = fate
    run = workspace.run(suite_of(server, kind), target="batched", repeats=1)
    assert (run.passed, run.errors, tries["q1"], tries["q2"], tries["q3"]) == (35, 1, 2, 2, 3)


def test_cancelling_its_job_cancels_it(workspace, server):
    server.is_open = False
    with running([*SLICEWATCH, "run", suite_of(server), "-t", "batched"]) as process:
        wait_until(lambda: "batch-0" in str(server.batches and batches.every(workspace._context)))
        cli("cancel", workspace.runs()[0].run)
        process.wait(60)
    assert (server.batches["batch-0"]["status"], server.bill) == ("cancelled", 0)


def test_a_latency_limit_gets_a_few_direct_calls(workspace, server):
    suite = suite_of(server, cases=100, gate={"p95_ms": 400, "repeats": 1})
    workspace.pin_baseline(suite, target="batched", repeats=2)
    assert (len(server.calls), len(server.batched)) == (20, 180)
    server.answer = lambda call: call.prompt if call.at == 0 else Answer(call.prompt, delay=0.5)
    release = workspace.gate(suite, target="batched")
    assert (release.verdict, "latency" in release.headline) == ("block", True)


def test_a_judge_is_batched_in_runs_calibrations_and_live_scores(workspace, server):
    verdict = {"reason": "read", "score": 1}
    server.answer = lambda call: json.dumps(verdict) if call.body["model"] == "j" else call.prompt
    judge = server.target(model="openai/j", scale="binary", rubric="Ok?", batch=True, price=PRICE)
    scorers = {"task": {"type": "judge", "judge": "j"}}
    suite = suite_of(server, cases=250, judges={"j": judge}, scorers=scorers)
    assert workspace.run(suite, target="direct", repeats=1).passed == 250
    write_csv("a.csv", [{"input": n, "output": "a", "rater:a": n % 2} for n in range(50)])
    cli("audit", "import", "a.csv", "--name", "set", "--dimension", "task")
    assert cli_json("calibrate", "j", "--audit-set", "set", status=1)["items"] == 50
    assert [len(each["items"]) for each in server.batches.values()] == [250, 50]
    send(workspace, Traffic().rows(30))
    assert (workspace.score_traces("tiny").scored, len(server.batched)) == (30, 330)


def test_a_batch_that_costs_more_than_its_estimate_keeps_to_the_cap(server):
    """A call is guessed at 0.28 cents, and costs half a cent."""
    suite = suite_of(server, cases=60, own={"max_tokens": 5})
    done = cli("run", suite, "-t", "batched", "--repeats", 3, "--max-cost", 0.55)
    assert (done.returncode, len(server.batched) * 0.005) == (3, pytest.approx(0.55, abs=0.006))
    assert "waits for a batch" in done.stderr
    assert cli_json("run", "--resume", cli_json("runs")["runs"][0]["run"])["samples"] == 180
    assert len(server.batched) == 180


def test_so_does_a_judge(server, monkeypatch):
    """A verdict is guessed at one token, and takes three, for 0.3 cents."""
    monkeypatch.setattr("slicewatch.runs.estimate._VERDICT_TOKENS", 1)
    verdict = json.dumps({"reason": "read", "score": 1})
    server.answer = lambda call: verdict if call.body["model"] == "j" else call.prompt
    price = {"input": 0, "output": 2_000}
    judge = server.target(model="openai/j", scale="binary", rubric="Ok?", batch=True, price=price)
    free, scorers = {"price": {"input": 0, "output": 0}}, {"task": {"type": "judge", "judge": "j"}}
    suite = suite_of(server, cases=200, own=free, judges={"j": judge}, scorers=scorers)
    done = cli("run", suite, "-t", "direct", "--repeats", 1, "--max-cost", 0.3)
    assert (done.returncode, len(server.batched)) == (3, 50)
    assert cli_json("run", "--resume", cli_json("runs")["runs"][0]["run"], *MORE)["passed"] == 200
    assert len(server.batched) == 200


def test_an_estimate_prices_no_batch_that_cannot_run(server):
    suite = suite_of(server, own={"model": "ollama/small"})
    assert "Only OpenAI and Anthropic" in cli("estimate", suite, "-t", "batched").stderr


def test_pairs_are_judged_in_few_batches_and_their_cost_is_counted(workspace, server):
    suite = write_lineup(server, cases=150, judge={"batch": True}, scorers={})
    assert workspace.compare(suite, targets=["good", "expert"], judge="fair").preferences
    pairs = [{"input": n, "output_a": "a", "output_b": "b", "rater:a": "a"} for n in range(50)]
    write_csv("pairs.csv", pairs)
    cli("audit", "import", "pairs.csv", "--name", "set", "--dimension", "preference")
    cli("calibrate", "fair", "--audit-set", "set")
    # The two answer 25 of the cases alike, and each other pair is asked in both orders.
    assert [len(each["items"]) for each in server.batches.values()] == [250, 100]
    assert jobs.api.recent(workspace._context)[0].spent.judge_calls == 100


def test_the_estimate_says_what_batches_and_caches_would_save(server):
    target = server.target(price={"input": 2, "output": 0, "cached_input": 0.5})
    suite = write_suite(echo_cases(10), prompt="a" * 7_998 + "{{q}}", targets={"t": target})
    found = cli_json("estimate", suite, "-t", "t", "--repeats", 2)["full"]
    # 20 prompts of 2,000 tokens, of which all but the first can be read from the cache.
    assert (found["cost"], found["batch_saves"]) == pytest.approx((0.08, 0.04))
    assert found["cache_saves"] == pytest.approx(19 * 2_000 * 1.5e-6, rel=1e-3)


def test_prompts_that_begin_alike_are_asked_together(workspace, provider):
    cases = [{"id": n, "q": f"{'ab'[n % 2] * 5_000} {n}", "expected": "x"} for n in range(6)]
    suite = write_suite(cases, targets={"t": provider.target(concurrency=1)})
    workspace.run(suite, target="t", repeats=1)
    assert "".join(each.prompt[0] for each in provider.calls) == "aaabbb"
