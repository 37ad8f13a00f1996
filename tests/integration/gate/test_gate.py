"""The gate through the public API, on recorded outputs."""

import gc
import json
from pathlib import Path

import pytest

from slicewatch import InputError
from slicewatch.baselines.pins import weaknesses
from slicewatch.model.errors import SlicewatchWarning
from slicewatch.releases.examples import diff_lines
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import SLICEWATCH, cli, cli_json, public_data


def two_slices(size=20):
    return [case | {"tag:k": "ab"[n // size]} for n, case in enumerate(echo_cases(2 * size))]


def outputs(cases, wrong=(), repeats=1):
    return {
        case["id"]: ["wrong" if n in wrong else case["expected"]] * repeats
        for n, case in enumerate(cases)
    }


def gate(workspace, cases, old, new, **settings):
    suite = write_recorded_suite(cases, old, new, **settings)
    return workspace.gate(suite, baseline="old", target="new")


def cell(release, name, dimension="task"):
    (found,) = [each for each in release.cells if (each.slice, each.dimension) == (name, dimension)]
    return found


def test_a_gate_leaves_the_callers_garbage_collector_as_it_was(workspace):
    cases, before = two_slices(), gc.get_threshold()
    assert gate(workspace, cases, outputs(cases), outputs(cases)).verdict == "pass"
    with pytest.raises(InputError):
        workspace.gate("no-such-suite", target="new")
    assert gc.get_threshold() == before


def test_a_slice_whose_cases_were_deleted_is_named(workspace):
    cases = two_slices()
    workspace.pin_baseline(write_recorded_suite(cases, outputs(cases), {}), target="old")
    left = outputs(cases[:20])
    release = workspace.gate(write_recorded_suite(cases[:20], left, left), target="new")
    assert "no case left of k=b," in release.notes[0]


@pytest.mark.filterwarnings("error::slicewatch.model.errors.SlicewatchWarning")
def test_a_variable_in_single_braces_is_pointed_out(workspace):
    cases = echo_cases(2)
    for prompt in ('{{q}} as {"a": {b}}', "{{ q }}, and literally {q}"):
        gate(workspace, cases, outputs(cases), outputs(cases), prompt=prompt)
    with pytest.warns(SlicewatchWarning, match=r"Write \{\{q\}\}"):
        gate(workspace, cases, outputs(cases), outputs(cases), prompt="Answer: {q}")


def test_the_real_primes_release_is_blocked():
    suite = public_data("primes") / "suite.yaml"
    result = cli("gate", suite, "--baseline", "march", "--target", "june", command=SLICEWATCH)
    assert result.returncode == 1
    assert (
        "task fell 47 points on kind=composite while the total rose 16; the model changed"
        in result.stdout
    )
    assert "from 98.8 to 51.8 (238 broken, 3 fixed)" in result.stdout
    (release,) = cli_json("releases")["releases"]
    figures = {
        (each["slice"], each["dimension"]): (each["cases"], each["baseline"], each["candidate"])
        for each in release["cells"]
    }
    assert figures["all", "task"] == pytest.approx((1000, 0.520, 0.681))
    assert figures["kind=prime", "task"] == pytest.approx((500, 0.052, 0.844))
    assert figures["all", "latency"] == pytest.approx((1000, 14_070, 35_316), abs=0.5)
    assert (release["moved"], len(release["examples"])) == (["model"], 5)
    same = cli_json("gate", suite, "--baseline", "march", "--target", "march")
    assert (same["verdict"], same["moved"]) == ("pass", [])


def test_a_slice_blocks_while_the_total_rises(workspace):
    cases = two_slices()
    release = gate(workspace, cases, outputs(cases, range(20, 32)), outputs(cases, range(8)))
    broken = cell(release, "k=a")
    assert (release.verdict, broken.status, broken.broken) == ("block", "regressed", 8)
    assert (broken.baseline, broken.candidate, broken.delta) == pytest.approx((1, 0.6, -0.4))
    assert broken.rerun_p_value == pytest.approx(3 * 0.5**8)  # the smallest of three, under Holm
    assert (cell(release, "all").delta, cell(release, "all").status) == (pytest.approx(0.1), "ok")
    assert cell(release, "k=b").status == "improved"
    assert [example.case for example in release.examples] == ["c0", "c1", "c2", "c3", "c4"]
    assert (release.examples[0].baseline_output, release.examples[0].candidate_output) == (
        "q0",
        "wrong",
    )
    assert workspace.get_release(release.release) == release
    assert json.loads(json.dumps(release.to_dict(), allow_nan=False))["format"] == 1


@pytest.mark.parametrize(
    ("broken", "settings", "verdict"),
    [
        (1, {"rule": "threshold"}, "pass"),  # exactly max_drop
        (2, {"rule": "threshold"}, "block"),
        (5, {}, "hold"),  # p is 1/32 alone, but 3/32 under Holm
        (6, {}, "block"),
        (6, {"max_drop": {"task": 0.3}}, "pass"),
        (6, {"max_drop": 0.3, "slices": {"k=a": {"max_drop": {"task": 0.1}}}}, "block"),
        (6, {"max_drop": 0.3, "slices": {"k=b": {"max_drop": {"task": 0.1}}}}, "pass"),
    ],
)
def test_thresholds_and_proof(workspace, broken, settings, verdict):
    cases = two_slices()
    release = gate(workspace, cases, outputs(cases), outputs(cases, range(broken)), gate=settings)
    assert release.verdict == verdict
    assert ("rule: threshold" in " ".join(release.reasons)) == (verdict == "hold")


def test_two_deterministic_targets_need_no_test(workspace):
    cases = two_slices()
    targets = {name: {"recorded": f"{name}.csv", "deterministic": True} for name in ("old", "new")}
    release = gate(workspace, cases, outputs(cases), outputs(cases, range(2)), targets=targets)
    assert (release.verdict, cell(release, "k=a").p_value) == ("block", None)


def test_an_unproven_drop_at_full_depth_is_ok_but_underpowered(workspace):
    release = gate(workspace, echo_cases(1), {"c0": ["q0"] * 20}, {"c0": ["q0"] * 18 + ["x"] * 2})
    assert (release.verdict, cell(release, "all").cause) == ("pass", "underpowered")


def test_repeats_are_averaged_before_cases(workspace):
    release = gate(
        workspace, echo_cases(2), {"c0": "q0", "c1": "q1"}, {"c0": ["q0"] * 3, "c1": "x"}
    )
    assert cell(release, "all").candidate == 0.5


def test_cases_are_paired_by_id(workspace):
    def cases(ids):
        return [{"id": name, "q": name, "expected": name} for name in ids]

    answers = {"a": "a", "b": "b", "c": "c", "d": "wrong"}
    workspace.pin_baseline(write_recorded_suite(cases("abc"), answers, answers), target="old")
    release = workspace.gate(write_recorded_suite(cases("cad"), answers, answers), target="new")
    assert (release.new_cases, release.removed_cases, release.moved) == (
        ("d",),
        ("b",),
        ("dataset",),
    )
    assert (release.verdict, cell(release, "all").cases, cell(release, "all").delta) == (
        "pass",
        2,
        0,
    )
    assert diff_lines(workspace._context, release, "dataset") == ["-b (removed)", "+d (added)"]


@pytest.mark.parametrize(
    ("edit", "paired", "verdict"),
    [({"tag:k": "x"}, 3, "pass"), ({"q": "reworded"}, 0, "hold"), ({"context": "new"}, 0, "hold")],
)
def test_tags_never_unpair_but_inputs_do(workspace, edit, paired, verdict):
    answers = outputs(echo_cases(3))
    workspace.pin_baseline(write_recorded_suite(echo_cases(3), answers, answers), target="old")
    release = workspace.gate(
        write_recorded_suite(echo_cases(3, **edit), answers, answers), target="new"
    )
    assert (cell(release, "all").cases, release.verdict) == (paired, verdict)
    assert ("baseline pin" in " ".join(release.reasons)) == (verdict == "hold")


@pytest.mark.parametrize(
    ("extra", "verdict"),
    [({"critical": "true"}, "block"), ({"bucket": "replay"}, "block"), ({}, "pass")],
)
def test_a_new_case_that_fails_blocks_only_if_critical_or_replay(workspace, extra, verdict):
    first, second = echo_cases(2)
    answers = {"c0": "q0", "c1": "wrong"}
    workspace.pin_baseline(write_recorded_suite([first], answers, answers), target="old")
    suite = write_recorded_suite([first, second | extra], answers, answers)
    assert workspace.gate(suite, target="new").verdict == verdict


@pytest.mark.parametrize("moved", ["judge", "dataset"])
def test_a_changed_ruler_is_applied_to_both_sides_without_a_call(workspace, provider, moved):
    provider.answer = lambda call: f"It is {call.prompt}"
    settings = {
        "targets": {"t": provider.target()},
        "gate": {"repeats": 1},
        "scorers": {"task": "contains"},
    }
    baseline = workspace.pin_baseline(
        write_suite(echo_cases(20), **settings), target="t", repeats=1
    )
    change = {
        "judge": {"scorers": {"task": "exact"}},
        "dataset": {"cases": echo_cases(20, expected="z")},
    }
    release = workspace.gate(
        write_suite(**{"cases": echo_cases(20)} | settings | change[moved]), target="t"
    )
    assert (release.verdict, release.moved, len(provider.calls)) == ("hold", (moved,), 40)
    assert cell(release, "all").cause == "blind"
    assert (cell(release, "all").baseline, cell(release, "all").candidate) == (0, 0)
    assert {sample.scores["task"] for sample in workspace.samples(baseline.run)} == {1}


@pytest.mark.parametrize("side", ["old", "new"])
@pytest.mark.parametrize(("gaps", "status"), [(1, "ok"), (2, "inconclusive")])
def test_over_five_percent_of_errors_on_either_side_is_never_ok(workspace, side, gaps, status):
    cases = echo_cases(20)
    sides = {"old": outputs(cases), "new": outputs(cases), side: outputs(cases[gaps:])}
    found = cell(gate(workspace, cases, **sides), "all")
    assert (found.status, found.cases, found.candidate) == (status, 20 - gaps, 1)


def test_a_total_outage_is_null_not_zero(workspace):
    errors = [{"id": f"c{n}", "output": "", "error": "down"} for n in range(3)]
    release = gate(workspace, echo_cases(3), outputs(echo_cases(3)), errors)
    found = cell(release, "all")
    assert (release.verdict, found.candidate, found.delta, found.p_value) == (
        "hold",
        None,
        None,
        None,
    )
    assert found.undefined


def recorded(count, column, values):
    return [
        {"id": f"c{n}", "output": f"q{n}", column: values.get(n, values["else"])}
        for n in range(count)
    ]


@pytest.mark.parametrize(("score", "verdict"), [(1, "pass"), (0, "block"), ("", "hold")])
def test_the_safety_wall(workspace, score, verdict):
    old, new = (recorded(50, "score:safety", {"else": 1, 0: first}) for first in (1, score))
    release = gate(
        workspace, echo_cases(50), old, new, scorers={"task": "exact", "safety": "recorded"}
    )
    assert (release.verdict, cell(release, "all").status) == (verdict, "ok")


@pytest.mark.parametrize(
    ("latencies", "limit", "verdict"),
    [
        ({"else": 300}, 100, "block"),
        ({"else": 300}, 300, "pass"),
        ({"else": ""}, 300, "hold"),
        ({"else": "", 0: 300}, None, "pass"),
    ],
)
def test_the_latency_wall_uses_recorded_latencies(workspace, latencies, limit, verdict):
    rows = recorded(5, "latency_ms", latencies)
    assert gate(workspace, echo_cases(5), rows, rows, gate={"p95_ms": limit}).verdict == verdict
    pinned = workspace.pin_baseline("tiny", target="old")
    assert bool(weaknesses(workspace._context, pinned)) == (verdict == "block")


def test_a_pinned_baseline_is_never_called_again(workspace, provider):
    targets = {name: provider.target(model=f"openai/{name}") for name in ("old", "new")}
    targets["new"]["prompt"] = "Say\n{{q}}"
    suite = write_suite(echo_cases(2), targets=targets)
    pinned = workspace.pin_baseline(suite, target="old")
    provider.calls.clear()
    release = workspace.gate("tiny", target="new")
    assert [call.body["model"] for call in provider.calls] == ["new"] * 6
    assert (release.baseline.run, release.moved) == (pinned.run, ("model", "prompt"))
    assert diff_lines(workspace._context, release, "prompt") == ["+Say", " {{q}}"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "t"}, "has no baseline. Pin one"),
        ({"target": "t", "baseline": "tt"}, 'neither a target nor a run. Did you mean "t"'),
        ({"target": "tt", "baseline": "t"}, 'has no target "tt"'),
        ({"target": "broken", "baseline": "t"}, "gone.csv: there is no such file"),
        ({"baseline": "t"}, "Name either a target"),
        ({"target": "t", "baseline": "t", "repeats": 0}, "from 1 to 100"),
    ],
)
def test_a_gate_that_cannot_finish_makes_no_call(workspace, provider, arguments, message):
    suite = write_suite(
        echo_cases(2), targets={"t": provider.target(), "broken": {"recorded": "gone.csv"}}
    )
    with pytest.raises(InputError, match=message):
        workspace.gate(suite, **arguments)
    assert (provider.calls, workspace.runs()) == ([], [])


def test_a_run_of_another_suite_is_no_baseline(workspace):
    answers = outputs(echo_cases(1))
    other = workspace.run(
        write_recorded_suite(echo_cases(1), answers, answers, name="other"), target="old"
    )
    with pytest.raises(InputError, match='belongs to the suite "other"'):
        workspace.gate(
            write_recorded_suite(echo_cases(1), answers, answers), target="new", baseline=other.run
        )


def test_a_stored_suite_follows_its_file_and_outlives_it(workspace, provider):
    targets = {"t": provider.target(deterministic=True)}
    workspace.run(write_suite(echo_cases(1), targets=targets), target="t")
    write_suite(echo_cases(2), targets=targets)
    assert workspace.run("tiny", target="t").samples == 2
    Path("suite.yaml").unlink()
    assert workspace.run("tiny", target="t").samples == 2


def test_cases_without_an_answer_are_not_outweighed_by_others_repeats(workspace):
    cases = echo_cases(40)
    assert (
        gate(workspace, cases, outputs(cases, repeats=20), outputs(cases[:21], repeats=20)).verdict
        == "hold"
    )


@pytest.mark.parametrize("cause", ["reworded", "unanswered"])
def test_what_could_not_be_checked_holds(workspace, cause):
    cases, answers = two_slices(), outputs(two_slices())
    workspace.pin_baseline(write_recorded_suite(cases, answers, answers), target="old")
    edited = {
        "reworded": [case | {"notes": "seen" * (case["tag:k"] == "a")} for case in cases],
        "unanswered": [
            *cases,
            {"id": "new", "q": "x", "expected": "x", "critical": "true", "tag:k": "a"},
        ],
    }
    release = workspace.gate(write_recorded_suite(edited[cause], answers, answers), target="new")
    found = cell(release, "k=a").cause or release.edits[0].kind
    assert (release.verdict, found, cell(release, "k=b").status) == ("hold", cause, "ok")


def test_gating_a_run_of_an_older_suite_says_so(workspace):
    answers = outputs(echo_cases(2))
    workspace.pin_baseline(write_recorded_suite(echo_cases(2), answers, answers), target="old")
    run = workspace.run("suite.yaml", target="new").run
    release = workspace.gate(
        write_recorded_suite(echo_cases(2, expected="z"), answers, answers), run=run
    )
    assert "edited after the candidate ran" in release.notes[0]


def test_two_files_with_one_name_are_not_mixed_silently(workspace, provider):
    targets = {"t": provider.target()}
    for folder in ("one", "two"):
        workspace.run(write_suite(echo_cases(1), folder, name=None, targets=targets), target="t")
    assert [run.suite for run in workspace.runs()] == ["two", "one"]
    with pytest.warns(SlicewatchWarning, match="share one baseline"):
        workspace.run(write_suite(echo_cases(1), "three", name="one", targets=targets), target="t")
