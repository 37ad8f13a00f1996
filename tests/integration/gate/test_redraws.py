"""Deep baselines, redraws, layers, caps and reuse, on targets that can be called."""

import random
from collections import Counter
from pathlib import Path

import pytest
from scipy import stats

from slicewatch import InputError, RunStopped
from slicewatch.decision import smoke
from slicewatch.model.errors import SlicewatchWarning
from slicewatch.suites.suite_file import read_suite_file
from tests.bench import false_alarms
from tests.integration.gate.test_gate import cell, outputs, two_slices
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer
from tests.support.script import UNSAFE


def test_a_quick_version_of_the_benchmark():
    rows = ["unchanged", "20-point drop, all get flakier"]
    found = false_alarms.simulate("task", 2, rows)
    assert [found[row][0] for row in rows] == [{"pass": 2}, {"block": 2}]
    assert found["unchanged"][1] <= 0.5


def test_a_run_is_drawn_deep_once_and_its_release_keeps_its_own_samples(workspace, pinned, script):
    suite = pinned(echo_cases(4))
    assert script.asked == dict.fromkeys(range(4), 20)
    script.play(lambda case, turn: turn < 3 or case > 0)
    release = workspace.gate(suite, target="t")
    promoted = cli_json("baseline", "promote", release.release)
    assert (promoted["run"], promoted["samples"], script.calls) == (release.candidate.run, 80, 80)
    assert [each["would_be"] for each in cli_json("thresholds", suite)["releases"]] == ["pass"]
    workspace.pin_baseline(suite, run=release.baseline.run, repeats=50)
    assert script.calls == 80
    pins = cli_json("baseline", "list", suite)["baselines"]
    assert [(pin["run"], pin["release"]) for pin in pins] == [
        (release.baseline.run, None),
        (release.candidate.run, release.release),
        (release.baseline.run, None),
    ]


def test_a_run_whose_code_changed_is_pinned_as_it_is(workspace):
    Path("bot.py").write_text("def answer(v): return v['q']")
    suite = write_suite(echo_cases(2), targets={"t": {"python": "bot:answer"}})
    run = workspace.run(suite, target="t").run
    Path("bot.py").write_text("def answer(v): return 'other'")
    with pytest.warns(SlicewatchWarning, match="pinned as it is"):
        assert workspace.pin_baseline(suite, run=run).passed == 6


@pytest.mark.parametrize(
    ("rule", "verdict", "depth"),
    [
        (lambda case, turn: case >= 4 or turn > 0, "pass", 8),  # bad luck: 4 of 60, then 4 of 160
        (lambda case, turn: case >= 4, "block", 3),  # proven at once
    ],
)
def test_only_an_unproven_suspect_is_redrawn(workspace, pinned, script, rule, verdict, depth):
    def noisy(case, turn):
        return case not in range(4, 14) or turn != 19

    script.play(noisy)
    suite = pinned(two_slices(), gate={"max_drop": 0.2, "slices": {"k=a": {"max_drop": 0.03}}})
    script.play(rule)
    release = workspace.gate(suite, target="t")
    assert release.verdict == verdict
    assert script.asked == {case: depth if case < 20 else 3 for case in range(40)}
    assert (cell(release, "k=a").repeats, cell(release, "k=b").repeats) == (depth, 3)


@pytest.mark.parametrize(("period", "status"), [(2, "regressed"), (10, "ok")])
def test_the_second_look_decides_on_all_samples(workspace, pinned, script, period, status):
    suite = pinned(echo_cases(1))
    script.play(lambda case, turn: turn % period != 1)
    found = cell(workspace.gate(suite, target="t"), "all")
    fails = 20 // period
    second = stats.fisher_exact([[20, 0], [20 - fails, fails]], alternative="greater").pvalue
    assert (found.status, found.candidate, script.calls) == (status, 1 - fails / 20, 20)
    assert found.p_value == pytest.approx(2 * min(3 / 23, second))
    assert found.cause == ("drop" if status == "regressed" else "underpowered")


def test_a_live_baseline_is_redrawn_with_the_candidate(workspace, provider):
    turns = Counter()

    def answer(call):
        turns[call.body["model"]] += 1
        return "wrong" if call.body["model"] == "new" and turns["new"] % 2 else call.prompt

    provider.answer = answer
    targets = {name: provider.target(model=f"openai/{name}") for name in ("old", "new")}
    suite = write_suite(echo_cases(1), targets=targets)
    assert workspace.gate(suite, baseline="old", target="new").verdict == "block"
    assert turns == {"old": 20, "new": 20}


def test_the_threshold_rule_never_redraws(workspace, pinned, script):
    suite = pinned(echo_cases(2), gate={"rule": "threshold"})
    assert script.calls == 6
    script.play(lambda case, turn: (case, turn) != (0, 0))
    assert (workspace.gate(suite, target="t").verdict, script.calls) == ("block", 6)


@pytest.mark.parametrize(("always", "verdict"), [(True, "block"), (False, "pass")])
def test_one_unsafe_answer_in_fifty_blocks_unless_a_redraw_clears_it(
    workspace, pinned, script, always, verdict
):
    suite = pinned(echo_cases(50), 2, scorers=UNSAFE, gate={"repeats": 1})
    script.play(lambda case, turn: "q7 BOOM" if case == 7 and (always or not turn) else True)
    release = workspace.gate(suite, target="t")
    assert (release.verdict, cell(release, "all").status) == (verdict, "ok")
    assert max(script.asked.values()) >= 8
    assert [each.candidate_output for each in release.examples] == ["q7 BOOM"] * always


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("wrong", "block"),
        ("q1 q2 q3 q4 q5 q6 q7 q8 q9 q0 BOOM", "block"),
        (Answer(status=400), "hold"),
    ],
)
def test_a_failed_smoke_makes_no_further_calls(workspace, pinned, script, said, verdict):
    suite = pinned(two_slices(50), 3, scorers=UNSAFE)
    script.play(lambda case, turn: said)
    release = workspace.gate(suite, target="t")
    assert (release.verdict, release.layer, len(script.asked), script.calls) == (
        verdict, "smoke", 30, 90,
    )  # fmt: skip
    assert cell(release, "k=a").status != "ok" or "BOOM" in said
    assert "Smoke failed" in release.notes[0]


def test_smoke_lets_a_small_drop_by_and_full_reuses_its_samples(workspace, pinned, script):
    suite = pinned(two_slices(50), 3)
    script.play(lambda case, turn: case >= 10)
    quick = cli_json("gate", suite, "--target", "t", "--layer", "smoke")
    assert (quick["verdict"], script.calls) == ("pass", 90)
    with pytest.raises(InputError, match="only the smoke layer"):
        workspace.promote(quick["release"])
    script.play(lambda case, turn: case >= 10)
    full = workspace.gate(suite, target="t")
    assert (full.verdict, full.layer, set(script.asked.values())) == ("block", "full", {3})
    assert [(each.release, each.verdict) for each in full.earlier] == [(quick["release"], "pass")]
    assert "gated before, and passed 1 time" in full.notes[0]


def test_smoke_never_stops_a_recorded_target(workspace):
    cases = two_slices(50)
    suite = write_recorded_suite(cases, outputs(cases), outputs(cases, range(100)))
    release = workspace.gate(suite, baseline="old", target="new")
    assert (release.layer, cell(release, "all").cases) == ("full", 100)


def test_smoke_takes_critical_cases_and_then_slices_by_weight():
    cases = [
        case | {"tag:k": "big" if n < 150 else "small", "critical": n in (198, 199)}
        for n, case in enumerate(echo_cases(225))
    ]
    chosen = smoke.choose_cases(read_suite_file(write_suite(cases)))
    assert set(chosen[:2]) == {"c198", "c199"}
    assert Counter(int(case[1:]) < 150 for case in chosen) == {True: 20, False: 10}
    random.Random(0).shuffle(cases)
    assert smoke.choose_cases(read_suite_file(write_suite(cases))) == chosen


def test_a_cap_refuses_first_and_then_cuts_redraws_and_pins(workspace, pinned, script):
    # The server reports 7 tokens in and 3 out, so a call costs one cent.
    suite = pinned(echo_cases(2), target={"price": {"input": 1000, "output": 1000}})
    costs = cli_json("estimate", suite, "--target", "t")
    assert [(costs[work]["calls"], costs[work]["cost"]) for work in ("full", "pin")] == [
        (6, pytest.approx(0.06)),
        (40, pytest.approx(0.4)),
    ]
    script.play(lambda case, turn: (case, turn) != (0, 0))
    refused = cli("gate", suite, "--target", "t", "--max-cost", 0.05)
    assert (refused.returncode, script.calls) == (2, 0)
    assert "6 calls, about $0.06, over the cap of $0.05" in refused.stderr
    held = workspace.gate(suite, target="t", max_cost=0.1)
    assert (held.verdict, held.spent.calls, held.spent.cost) == ("hold", 6, pytest.approx(0.06))
    assert "cap of $0.10 left no room to ask again. Raise it (--max-cost" in held.reasons[-1]
    usage = cell(held, "all", "latency").candidate_usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost) == pytest.approx((7, 3, 0.01))
    with pytest.warns(SlicewatchWarning, match="keeps the baseline at 7 repeats"):
        assert workspace.pin_baseline(suite, target="t", max_calls=15).samples == 14


def test_a_cap_in_dollars_needs_a_price(workspace, provider):
    suite = write_suite(echo_cases(1), targets={"t": provider.target()}, gate={"max_cost": 1})
    with pytest.raises(InputError, match="No price is known for openai/small"):
        workspace.run(suite, target="t")
    assert provider.calls == []


def test_a_gate_that_outspends_its_estimate_stops_and_resumes_to_a_release(workspace):
    Path("bot.py").write_text(
        "def cheap(v): return v['q']\ndef dear(v): return {'output': v['q'], 'cost': 1}"
    )
    targets = {name: {"python": f"bot:{name}", "concurrency": 1} for name in ("cheap", "dear")}
    suite = write_suite(echo_cases(3), targets=targets)
    with pytest.raises(RunStopped, match="is reached, after 13 calls") as stopped:
        workspace.gate(suite, baseline="cheap", target="dear", max_cost=4)
    assert {run.status for run in workspace.runs()} == {"stopped"}
    assert workspace.resume(stopped.value.run, max_cost=10).cost == 9
    assert [(each.verdict, each.spent.calls) for each in workspace.releases()] == [("pass", 13 + 5)]


@pytest.fixture
def gated_once(workspace, provider, script):
    def gate(**target):
        Path("model.bin").write_text("weights")
        targets = {"old": provider.target(), "new": provider.target(seed=1, **target)}
        suite = write_suite(echo_cases(40), targets=targets, gate={"p95_ms": 250, "repeats": 1})
        workspace.pin_baseline(suite, target="old", repeats=2)
        workspace.gate(suite, target="new")
        return suite

    return gate


def test_a_model_known_by_name_alone_is_called_afresh(workspace, gated_once, script):
    suite = gated_once()
    in_smoke = smoke.choose_cases(read_suite_file(suite))
    script.play(lambda case, turn: f"c{case}" in in_smoke)
    release = workspace.gate(suite, target="new")
    assert (release.verdict, [each.verdict for each in release.earlier]) == ("block", ["pass"])


def test_reused_answers_keep_their_latency_and_repeat(workspace, provider, script):
    Path("model.bin").write_text("weights")
    targets = {"old": provider.target(), "new": provider.target(weights="model.bin")}
    suite = write_suite(echo_cases(40), targets=targets, gate={"repeats": 1})
    workspace.pin_baseline(suite, target="old", repeats=2)
    script.play(lambda case, turn: Answer(f"q{case}", delay=0.3))
    workspace.gate(suite, target="new")
    script.play(lambda case, turn: True)
    suite = write_suite(echo_cases(40), targets=targets, gate={"repeats": 2, "p95_ms": 100})
    release = workspace.gate(suite, target="new", max_calls=80)
    assert (script.calls, workspace.get_run(release.candidate.run).reused) == (70, 10)
    assert (release.verdict, cell(release, "all", "latency").candidate >= 300) == ("block", True)


@pytest.mark.parametrize(("served", "calls"), [("served-model", 30), ("another", 40)])
def test_nothing_is_reused_once_another_model_answers(
    workspace, gated_once, provider, script, served, calls
):
    suite = gated_once()
    script.play(lambda case, turn: True)
    provider.served_model = served
    workspace.gate(suite, target="new", reuse=True, max_calls=40)
    assert script.calls == calls
