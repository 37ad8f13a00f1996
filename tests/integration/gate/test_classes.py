import random
from pathlib import Path

import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from slicewatch import InputError, Suite, Workspace
from slicewatch.runs import api as runs_api
from slicewatch.runs import browse
from tests.support.files import write_csv, write_recorded_suite
from tests.support.programs import cli, cli_json
from tests.support.sliced import cell

CLASSES = [f"k{n:02}" for n in range(20)]
TRUTH = [name for name in CLASSES for _ in range(40)]
CASES = [{"id": f"c{n}", "q": str(n), "expected": name} for n, name in enumerate(TRUTH)]


def erring(seed, share=0.1):
    draw = random.Random(seed)
    return [draw.choice(CLASSES) if draw.random() < share else name for name in TRUTH]


def greedy(answers):
    """Takes one case of every other class for the first, which no recall shows."""
    return [CLASSES[0] if n % 40 == 7 else name for n, name in enumerate(answers)]


def write(old, new, **settings):
    sides = ({f"c{n}": said for n, said in enumerate(each)} for each in (old, new))
    Path(settings.get("folder", ".")).mkdir(exist_ok=True)
    return write_recorded_suite(CASES, *sides, scorers={"task": "label"}, **settings)


def test_figures_by_class_equal_scikit_learns():
    said = ["no idea" if n % 50 == 0 else x for n, x in enumerate(erring(1, 0.4))]
    said = [name.replace("k19", "k18") for name in said]  # one class is never answered
    found = cli_json("run", write([f" {x.upper()}\n" for x in said], said), "-t", "old")
    expected = precision_recall_fscore_support(TRUTH, said, labels=CLASSES, zero_division=0)
    for name, column in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        assert [each[name] for each in found["classes"]] == pytest.approx(column)
    assert found["macro_f1"] == pytest.approx(expected[2].mean())
    matrix = confusion_matrix(TRUTH, said, labels=[*CLASSES, "no idea"])
    place = {name: at for at, name in enumerate([*CLASSES, None])}
    ours = {(place[e["expected"]], place[e["answered"]]): e["cases"] for e in found["confusion"]}
    assert ours == {(row, at): matrix[row, at] for row, at in zip(*matrix.nonzero(), strict=True)}
    values = {(c["slice"], c["dimension"]): c["value"] for c in found["cells"]}
    assert values["label=k03", "task"] == pytest.approx(expected[1][3])
    assert values["label=k03", "precision"] == pytest.approx(expected[0][3])


def test_a_collapse_of_precision_blocks_though_no_recall_does(workspace):
    release = workspace.gate(write(TRUTH, greedy(TRUTH)), baseline="old", target="new")
    (stopped,) = (each for each in release.cells if each.status != "ok")
    assert (stopped.slice, stopped.dimension, stopped.broken) == ("label=k00", "precision", 19)
    assert (stopped.baseline, stopped.candidate) == pytest.approx((1, 40 / 59))
    assert stopped.p_value == pytest.approx(41 * 0.5**19)  # 19 flips one way, among 41 cells
    assert release.headline.startswith("Blocked: precision fell 32 points on label=k00")
    assert release.examples[0].reason.startswith('is "k00", not')
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli("receipt", "verify", "bundle.zip").returncode == 0
    reader = runs_api.samples(workspace._context, release.candidate.run)
    assert reader.keys(browse.SampleFilter("label=k01", answered="k00")) == [("c47", 0)]


def test_precision_has_a_limit_of_its_own_and_loosening_it_is_an_edit(workspace):
    suite = write(TRUTH, greedy(TRUTH), gate={"max_drop": {"precision": 0.4}})
    assert workspace.gate(suite, baseline="old", target="new").verdict == "pass"
    workspace.pin_baseline(write(TRUTH, greedy(TRUTH)), target="old")
    write(TRUTH, greedy(TRUTH), gate={"max_drop": {"precision": 0.4}})
    assert workspace.gate(suite, target="new").unedited.verdict == "block"


def test_an_equally_good_classifier_is_not_blocked_and_a_greedy_one_is(workspace):
    swap = workspace.gate(write(erring(1), erring(2)), baseline="old", target="new")
    assert {each.cause for each in swap.cells if each.status == "inconclusive"} == {"unsettled"}
    assert (swap.verdict, swap.awaits_evidence) == ("hold", True)
    assert any(each.within_churn for each in swap.cells if each.dimension == "precision")
    worse = workspace.gate(write(erring(1), greedy(erring(2))), baseline="old", target="new")
    assert (worse.verdict, cell(worse, "label=k00", "precision").status) == ("block", "regressed")


def test_redraws_do_not_thin_out_mistakes_that_fall_on_other_cases_each_time():
    draw = random.Random(3)

    async def right(variables):
        return TRUTH[int(variables["q"])]

    async def leaky(variables):
        return CLASSES[0] if draw.random() < 0.012 else await right(variables)

    targets = {"right": right, "leaky": leaky}
    suite = Suite("s", CASES[::2], scorers={"task": "label"}, targets=targets)
    release = Workspace().gate(suite, baseline="right", target="leaky")
    assert (release.verdict, cell(release, "label=k00", "precision").cause) == ("block", "drop")


def test_any_of_several_right_classes_counts_for_the_first(workspace):
    cases = [
        {"id": "a", "q": "1", "expected": '["x", "y"]'},
        {"id": "b", "q": "2", "expected": "Y"},
    ]
    said = {"a": "y", "b": "y"}
    run = workspace.run(
        write_recorded_suite(cases, said, said, scorers={"task": "label"}), target="old"
    )
    assert [(each.label, each.precision, each.recall) for each in run.classes] == [
        ("Y", 1, 1),
        ("x", 1, 1),
    ]


def test_a_tag_that_would_mix_with_the_classes_is_refused():
    with pytest.raises(InputError, match="would mix"):
        Suite("s", [CASES[0] | {"tag:label": "other"}], scorers={"task": "label"})


@pytest.mark.parametrize(("lost", "cause"), [(3, "lost"), (10, None)])
def test_errors_that_could_hide_a_fall_in_precision_hold(workspace, lost, cause):
    """Three of a class's ten answers are lost beside four wrong ones, or all ten are."""
    cases = [{"id": f"c{n}", "q": f"q{n}", "expected": "ab"[n >= 10]} for n in range(200)]
    old = [{"id": f"c{n}", "output": "ab"[n >= (10 if lost == 10 else 14)]} for n in range(200)]
    new = [row | {"output": "", "error": "down"} if n < lost else row for n, row in enumerate(old)]
    suite = write_recorded_suite(cases, old, new, scorers={"task": "label"})
    release = workspace.gate(suite, baseline="old", target="new")
    causes = {(c.slice, c.dimension): c.cause for c in release.cells}
    assert (release.verdict, causes["label=a", "precision"]) == ("hold", cause)


def test_the_reserve_proves_a_fall_in_precision(workspace):
    """Each model errs on a fifth. The new one takes most of its errors for the first class."""
    truth, draw = CLASSES[:5] * 230, random.Random(0)
    cases = [{"id": f"c{n}", "q": str(n), "expected": name} for n, name in enumerate(truth)]
    old, new = (
        {c["id"]: draw.choice(wrong) if draw.random() < 0.2 else c["expected"] for c in cases}
        for wrong in (CLASSES[:5], ["k00"] * 5 + CLASSES[:5])
    )
    write_csv("reserve.csv", cases[150:])
    suite = write_recorded_suite(
        cases[:150], old, new, scorers={"task": "label"}, reserve="reserve.csv"
    )
    release = workspace.gate(suite, baseline="old", target="new")
    fell = cell(release, "label=k00", "precision")
    assert (fell.status, fell.reserve_cases > 0) == ("regressed", True)
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]
