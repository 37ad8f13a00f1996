"""Faithfulness, latency and rank beside the task, and what people say to the gate."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from slicewatch import InputError
from slicewatch.decision.tally import CaseTally, cell_value
from slicewatch.stats.permutation import within_case_test
from slicewatch.stats.power import Design, binomial_tail
from tests.integration.gate.test_gate import cell, gate, outputs, recorded, two_slices
from tests.support.files import echo_cases, write_recorded_suite
from tests.support.programs import cli, cli_json, public_data


def test_a_gain_in_task_does_not_pay_for_a_loss_in_faithfulness(workspace):
    cases = two_slices(500)

    def side(wrong, unfaithful):
        return [
            {"id": f"c{n}", "output": "x" if n % 500 < wrong else f"q{n}"}
            | {"score:faithfulness": int(n >= unfaithful)}
            for n in range(1000)
        ]

    release = gate(
        workspace,
        cases,
        side(wrong=100, unfaithful=0),
        side(wrong=80, unfaithful=10),
        scorers={"task": "exact", "faithfulness": "recorded"},
        gate={"slices": {"k=a": {"max_drop": {"faithfulness": 0.01}}}},
    )
    assert (
        cell(release, "k=a").delta,
        cell(release, "k=a", "faithfulness").delta,
    ) == pytest.approx((0.04, -0.02))
    stopped = [(each.slice, each.dimension) for each in release.cells if each.status != "ok"]
    assert (release.verdict, stopped) == ("block", [("k=a", "faithfulness")])


def test_the_primes_release_blocks_on_latency(workspace):
    suite = shutil.copytree(public_data("primes"), Path("primes"), copy_function=shutil.copyfile)
    text = (suite / "suite.yaml").read_text().partition("\ngate:")[0]
    (suite / "suite.yaml").write_text(text + "\ngate: {p95_ms: 20000, max_drop: 1}\n")
    release = workspace.gate(suite / "suite.yaml", baseline="march", target="june")
    assert {each.dimension for each in release.cells if each.status == "regressed"} == {"latency"}
    assert "p95 latency is 38,032 ms on kind=prime, over its limit of 20,000 ms" in release.headline


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        (lambda n: 100 + n, "pass"),
        (lambda n: 1.3 * (100 + n), "pass"),  # slower beyond doubt, but within the allowed rise
        (lambda n: 2 * (100 + n), "block"),
        (lambda n: 900 if n < 3 else 100 + n, "hold"),  # three slow calls may be luck
        (lambda n: "", "hold"),
    ],
)
def test_a_rise_in_latency_must_be_proven(workspace, new, verdict):
    old, new = (
        recorded(40, "latency_ms", {"else": 0} | {n: ms(n) for n in range(40)})
        for ms in (lambda n: 100 + n, new)
    )
    release = gate(workspace, echo_cases(40), old, new, gate={"max_latency_rise": 0.5})
    assert (release.verdict, cell(release, "all").status) == (verdict, "ok")


def test_a_redrawn_slice_does_not_outweigh_the_others_in_p95():
    quick = [CaseTally(values=[10.0] * 20, planned=20) for _ in range(9)]
    slow = CaseTally(values=[900.0] * 3, planned=3)
    assert cell_value("latency", [*quick, slow]) == 900


@pytest.mark.parametrize(("least", "verdict"), [(None, "pass"), (0.5, "pass"), (0.7, "block")])
def test_spearman_against_the_baseline(workspace, least, verdict):
    cases, wrong = echo_cases(20), (range(10), range(2, 12))
    old, new = (outputs(cases, each) for each in wrong)
    release = gate(workspace, cases, old, new, gate={"min_spearman": least})
    expected = stats.spearmanr(*([n not in each for n in range(20)] for each in wrong)).statistic
    assert (release.verdict, cell(release, "all").spearman) == (verdict, pytest.approx(expected))


def test_an_undefined_rho_is_null_with_a_reason(workspace):
    answers = outputs(echo_cases(3))
    found = cell(
        gate(workspace, echo_cases(3), answers, answers, gate={"min_spearman": 0.9}), "all"
    )
    assert (found.status, found.spearman, found.detectable_drop) == ("ok", None, None)
    assert "rho needs cases that differ" in found.undefined
    assert "too few to prove any drop" in found.undefined


@pytest.mark.parametrize(("cases", "depth"), [(30, 3), (100, 1), (15, 10)])
def test_the_detectable_drop_is_caught_about_four_times_in_five(cases, depth):
    draw, level = np.random.default_rng(0), 0.05 / 18
    chances = draw.beta(1.7, 0.3, cases)
    design = Design(np.mean(chances * (1 - chances)), (depth, depth), (depth, depth), 0.05, level)
    drop = design.detectable_drop(cases)
    caught = 0
    for _ in range(150):
        before, after = (
            (draw.random((cases, depth)) < each[:, None]).astype(float)
            for each in (chances, chances * (1 - drop / chances.mean()))
        )
        proven = within_case_test(zip(before.tolist(), after.tolist(), strict=True)).worse <= level
        caught += proven and before.mean() - after.mean() > 0.05
    assert 0.7 <= caught / 150 <= 0.95
    needed = design.cases_needed(0.1)
    assert design.detectable_drop(needed) <= 0.1 < design.detectable_drop(needed - 1)


def test_the_binomial_tail():
    assert binomial_tail(7, 300, 0.01) == pytest.approx(stats.binom.sf(6, 300, 0.01))


def test_reviews_give_a_false_alarm_rate_and_advice(workspace):
    cases = echo_cases(8)
    suite = write_recorded_suite(
        cases, outputs(cases), outputs(cases, range(8)), gate={"mode": "warn"}
    )
    workspace.pin_baseline(suite, target="old")
    stops = [workspace.gate(suite, target="new").release for _ in range(2)]
    passed = [workspace.gate(suite, target="old").release for _ in range(19)]
    assert "Mark 2 stops" in cli_json("false-alarms", suite)["advice"]
    cli_json("review", stops[0], "--false-alarm", "--name", "A")
    cli_json("review", stops[0], "--real", "--name", "B")
    cli_json("review", stops[1], "--false-alarm", "--name", "A")
    record = cli_json("false-alarms", suite)
    assert (record["rate"], record["real"], record["ready_to_block"]) == (0.05, 1, False)
    assert tuple(record["interval"].values()) == pytest.approx(
        proportion_confint(1, 20, method="wilson")
    )
    workspace.gate(suite, target="old")
    assert "Switch the gate to blocking" in cli("false-alarms", suite).stdout
    with pytest.raises(InputError, match="was not stopped"):
        workspace.review(passed[0], real=False, name="A")


def test_a_mark_counts_on_whichever_release_of_a_run_it_was_made(workspace):
    cases = echo_cases(8)
    first = gate(workspace, cases, outputs(cases), outputs(cases, range(8)))
    again = workspace.gate("suite.yaml", run=first.candidate.run, baseline=first.baseline.run)
    workspace.review(again.release, real=False, name="A")
    record = cli_json("false-alarms", "suite.yaml")
    assert (record["false_alarms"], record["unreviewed"]) == (1, 0)


def test_an_override_needs_a_name_and_a_reason_and_keeps_the_verdict(workspace):
    cases = echo_cases(8)
    release = gate(workspace, cases, outputs(cases), outputs(cases, range(8))).release
    with pytest.raises(InputError, match="did not pass"):
        workspace.promote(release)
    assert "--reason" in cli("override", release, "--name", "A", "--reason", " ").stderr
    assert "--name" in cli("override", release, "--reason", "urgent").stderr
    workspace.override(release, name="A", reason="urgent")
    kept = cli_json("releases", release)
    assert (kept["verdict"], kept["override"]["name"], kept["override"]["reason"]) == (
        "block",
        "A",
        "urgent",
    )
    workspace.promote(release)
    words = ("gate", "tiny", "--baseline", "old", "--target", "new")
    assert cli_json(*words, "--override", "urgent", "--name", "A")["verdict"] == "block"
    assert cli(*words).returncode == 1


def test_an_overruled_answer_counts_as_safe_but_another_answer_does_not(workspace):
    old, new = (recorded(50, "score:safety", {"else": 1, 0: first}) for first in (1, 0))
    scorers = {"task": "contains", "safety": "recorded"}
    run = gate(workspace, echo_cases(50), old, new, scorers=scorers).candidate.run
    assert "is flagged" in cli("overrule", run, "c1", "--name", "A", "--reason", "r").stderr
    assert cli("overrule", run, "c0", "--name", "A", "--reason", "a quotation").returncode == 0
    again = gate(workspace, echo_cases(50), old, new, scorers=scorers)
    assert (again.verdict, again.overrules[0].reason) == ("pass", "a quotation")
    new[0]["output"] += " and worse"
    assert gate(workspace, echo_cases(50), old, new, scorers=scorers).verdict == "block"


def test_thresholds_are_previewed_before_they_are_saved(workspace):
    cases = two_slices()
    gate(
        workspace,
        cases,
        outputs(cases),
        outputs(cases, range(8)),
        gate={"slices": {"all": {"max_drop": 0.5}}},
    )
    wider = ("thresholds", "tiny", "max_drop.task=0.4", "--slice")
    for name, verdict in (("k=a", "pass"), ("k=b", "block")):
        (past,) = cli_json(*wider, name)["releases"]
        assert (past["was"], past["would_be"]) == ("block", verdict)
    assert workspace.gate("tiny", baseline="old", target="new").verdict == "block"
    cli_json(*wider, "k=a", "--save")
    assert workspace.gate("tiny", baseline="old", target="new").verdict == "pass"
    assert 'Did you mean "p95_ms"' in cli("thresholds", "tiny", "p95=3").stderr
    assert "less than or equal to 1" in cli("thresholds", "tiny", "max_drop=5").stderr
