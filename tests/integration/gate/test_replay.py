import csv
import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from statsmodels.stats.proportion import confint_proportions_2indep

from slicewatch import InputError, RunStopped
from slicewatch.stats.estimates import difference_interval, difference_test
from tests.support.banking import GROWING, USUAL, Banking
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer


@pytest.fixture(scope="module")
def banking():
    return Banking()


def ready(workspace, provider, traces, cases=None, **settings):
    settings = {"gate": {"repeats": 1}, "targets": {"t": provider.target(retries=0)}} | settings
    suite = write_suite(cases or echo_cases(40), **settings)
    workspace.pin_baseline(suite, target="t", repeats=2)
    if traces:
        today = datetime.now(UTC).isoformat()
        write_csv("traces.csv", [{"timestamp": today} | row for row in traces])
        workspace.import_traces(suite, "traces.csv")
    provider.calls.clear()
    return suite


def echo_traces(count, prefix="t", **columns):
    return [
        {"id": t, "q": t, "expected": t, **columns}
        for t in map(f"{prefix}{{}}".format, range(count))
    ]


def test_a_growing_intent_is_flagged_holds_the_gate_and_clears_after_backfill(
    workspace, provider, banking
):
    suite = banking.suite(provider)
    workspace.pin_baseline(suite, target="t", repeats=2)
    workspace.import_traces(suite, banking.traffic("spring.csv", 200, 0.01, days_ago=60))
    assert not any(each["backfill"] for each in cli_json("coverage", suite)["slices"])
    workspace.import_traces(suite, banking.traffic("now.csv", 400, 0.12))
    assert cli_json("coverage", suite, status=1)["slices"][0] | {"inferred": 0} == {
        "slice": f"intent={GROWING}",
        "traces": 50,
        "inferred": 0,
        "cases": 1,
        "traffic_share": 50 / 600,
        "golden_share": 1 / 101,
        "backfill": True,
    }
    held = workspace.gate(suite, target="t", layer="replay")
    assert (held.verdict, held.replay.looks_like) == ("hold", "coverage")
    assert "slicewatch restratify tiny" in held.reasons[0]

    cli_json("restratify", suite, "--size", 50, "-o", "proposal.csv")
    with Path("proposal.csv").open(encoding="utf-8-sig") as file:
        proposed = list(csv.DictReader(file))
    assert len({row["q"] for row in proposed}) == 50
    assert sum(row["tag:intent"] == GROWING for row in proposed) in (11, 12)  # 50/600 of 151
    cli_json("restratify", suite, "--from", "proposal.csv")
    assert workspace.gate("tiny", target="t", layer="replay").verdict == "pass"
    assert not workspace.coverage("tiny").overdue
    with time_machine.travel(datetime.now(UTC) + timedelta(days=92)):
        assert workspace.coverage("tiny").overdue


def test_replay_alone_blocks_a_candidate_that_only_knows_the_golden_set(
    workspace, provider, banking
):
    suite = banking.suite(provider)
    workspace.pin_baseline(suite, target="t", repeats=2)
    workspace.import_traces(suite, banking.traffic("now.csv", 300, 0.01))
    assert workspace.gate(suite, target="t", layer="replay").verdict == "pass"

    def answer(call):
        intent = banking.intent_of[call.prompt]
        return intent if call.prompt in banking.golden or intent != USUAL[0] else "no idea"

    provider.answer = answer
    assert workspace.gate(suite, target="t").verdict == "pass"
    files = ["--markdown", "c.md", "--junit", "j.xml"]
    release = cli_json("gate", suite, "-t", "t", "--layer", "replay", *files, status=1)
    replay = release["replay"]
    worst = next(each for each in replay["slices"] if each["slice"] == f"intent={USUAL[0]}")
    assert (worst["offline"], worst["replay"], worst["gap"], worst["status"]) == (
        1,
        0,
        1,
        "regressed",
    )
    assert (replay["n_traces"], replay["max_gap"], replay["looks_like"]) == (300, 1, "production")
    assert (len(replay["trace_ids"]), replay["offline_judge"]) == (300, replay["replay_judge"])
    assert [e["slice"] for e in replay["slices"] if e["status"] == "too_few"] == [
        f"intent={GROWING}"
    ]
    assert release["headline"].startswith("Blocked in replay: task is 100 points lower in traffic")
    assert "| 100.0 | 0.0 | +100.0 |" in Path("c.md").read_text()
    assert 'task replay">\n      <failure' in Path("j.xml").read_text()
    assert len(list(workspace.samples(replay["run"], outcome="failed"))) == worst["traces"]
    assert {run.kind for run in workspace.runs()} == {"golden"}
    previews = cli_json("thresholds", suite, "replay_gap=1")["releases"]
    assert (previews[0]["was"], previews[0]["would_be"]) == ("block", "pass")
    drift = cli_json("drift", suite, "--kind", "production", "--tag", "intent")
    assert [point["value"] for point in drift["series"][0]["points"]] == [1, 0]
    assert drift["lights"][3]["state"] == "drifting"


def test_a_gap_that_only_the_mix_makes_looks_like_coverage_drift(workspace, provider):
    easy, hard = {"tag:k": "easy"}, {"tag:k": "hard"}
    cases = echo_traces(45, "easy", **easy) + echo_traces(5, "hard", **hard)
    traces = echo_traces(30, "easy-t", **easy) + echo_traces(70, "hard-t", **hard)
    provider.answer = lambda call: call.prompt if "easy" in call.prompt else "no"
    release = workspace.gate(ready(workspace, provider, traces, cases), target="t", layer="replay")
    assert (release.verdict, release.replay.looks_like) == ("block", "coverage")
    assert [gap.gap for gap in release.replay.slices] == pytest.approx([0.6, 0, 0])


def test_only_production_cases_are_the_offline_score(workspace, provider):
    cases = echo_cases(30) + echo_traces(30, "hard", bucket="adversarial")
    provider.answer = lambda call: "no" if "hard" in call.prompt else call.prompt
    release = workspace.gate(
        ready(workspace, provider, echo_traces(50), cases), target="t", layer="replay"
    )
    assert (release.verdict, release.replay.slices[0].cases) == ("pass", 30)


def test_no_traces_hold_and_so_does_an_outage(workspace, provider):
    empty = workspace.gate(ready(workspace, provider, []), target="t", layer="replay")
    assert (empty.verdict, empty.replay.n_traces, empty.replay.max_gap) == ("hold", 0, None)
    assert "slicewatch traces import" in empty.reasons[0]
    suite = ready(workspace, provider, echo_traces(40))
    provider.answer = lambda c: Answer("down", 500) if c.prompt in ("t1", "t2", "t3") else c.prompt
    outage = workspace.gate(suite, target="t", layer="replay")
    assert (outage.verdict, outage.replay.slices[0].status) == ("hold", "inconclusive")


def test_traces_without_a_needed_answer_are_refused_before_any_call(workspace, provider):
    suite = ready(workspace, provider, echo_traces(20, expected=""))
    with pytest.raises(InputError, match=r"20 of 20 traces.*needs an expected answer"):
        workspace.gate(suite, target="t", layer="replay")
    assert provider.calls == []


def test_a_cap_takes_a_seeded_stratified_sample_once_each(workspace, provider):
    traces = echo_traces(160, "a", **{"tag:k": "a"}) + echo_traces(40, "b", **{"tag:k": "b"})
    suite = ready(workspace, provider, traces)
    first = workspace.gate(suite, target="t", layer="replay", max_traces=50).replay
    assert (sum(t[0] == "b" for t in first.trace_ids), len(provider.calls)) == (10, 40 + 50)
    assert (
        workspace.gate(suite, target="t", layer="replay", max_calls=90).replay.trace_ids
        == first.trace_ids
    )


def test_a_trace_with_only_messages_is_replayed_as_those(workspace, provider):
    suite = ready(workspace, provider, [], prompt="Q: {{q}}", scorers={"task": "contains"})
    turns = [{"role": "system", "content": "Use {{q}}."}, {"role": "user", "content": "hi"}]
    chat = {"messages": [*turns, {"role": "assistant", "content": "hello"}], "expected": "hi"}
    Path("chat.jsonl").write_text(json.dumps(chat))
    workspace.import_traces(suite, "chat.jsonl")
    workspace.gate(suite, target="t", layer="replay")
    assert provider.calls[-1].body["messages"] == turns


def test_a_replay_that_was_stopped_resumes_with_its_gate(workspace, provider):
    suite = ready(workspace, provider, echo_traces(40))
    provider.answer = lambda c: Answer("no", 401) if c.prompt == "t9" else c.prompt
    with pytest.raises(RunStopped) as stop:
        workspace.gate(suite, target="t", layer="replay")
    provider.answer = lambda call: call.prompt
    workspace.resume(stop.value.run)
    (release,) = workspace.releases()
    assert (release.verdict, release.replay.slices[0].traces) == ("pass", 40)
    assert cli("baseline", "pin", suite, "--run", release.replay.run).returncode == 2


def test_the_gap_statistics_against_hand_and_library():
    # Of the C(6, 3) = 20 ways to place three passes, two are this lopsided.
    assert difference_test([1, 1, 1], [0, 0, 0]) == pytest.approx(2 / 20)
    ends = difference_interval([1] * 27 + [0] * 3, [1] * 60 + [0] * 40)
    expected = confint_proportions_2indep(27, 30, 60, 100, method="agresti-caffo")
    assert (ends.low, ends.high) == pytest.approx(expected)


@pytest.mark.parametrize("graded", [False, True])
def test_equal_groups_rarely_differ(graded):
    draw = random.Random(0)

    def score(repeats):
        chance = draw.betavariate(1.7, 0.3)
        return chance if graded else sum(draw.random() < chance for _ in range(repeats)) / repeats

    found = [
        difference_test([score(3) for _ in range(30)], [score(1) for _ in range(200)])
        for _ in range(400)
    ]
    assert sum(p <= 0.05 for p in found) <= 20


def test_untagged_traffic_takes_tags_and_a_new_topic_becomes_a_candidate(
    workspace, provider, banking
):
    suite = banking.suite(provider, embedder="sentence-transformers/all-MiniLM-L6-v2")
    known = [q for name in USUAL for q in banking.questions[name][20:40]]
    new = banking.questions["age_limit"][:40]
    today = datetime.now(UTC).isoformat()
    write_csv("t.csv", [{"timestamp": today, "q": q} for q in known + new])
    workspace.import_traces(suite, "t.csv")
    cli_json("traces", "infer", suite)
    traces = cli_json("traces", "list", suite, "--limit", 200)["traces"]
    right = [
        t["inferred"].get("intent") == [banking.intent_of[t["variables"]["q"]]] for t in traces
    ]
    assert sum(right) >= 85
    assert not any(trace["tags"] for trace in traces)
    candidate = cli_json("coverage", suite)["candidate_slices"][0]
    assert candidate["traces"] >= 30
    assert set(candidate["examples"]) <= set(new)
    cli("traces", "adopt", suite, candidate["name"], "intent=age")
    assert workspace.coverage(suite).due == ["intent=age"]
