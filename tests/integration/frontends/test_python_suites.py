import asyncio
import pickle
import textwrap
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest

from slicewatch import InputError, Suite
from slicewatch.targets.functions import fingerprint
from tests.support.files import echo_cases
from tests.support.programs import SLICEWATCH, blocks, cli, public_data

EXACT = {"task": "exact"}


def echo(variables):
    return variables["q"]


def test_the_manuals_notebook_gates_two_real_classifiers_in_under_15_lines():
    (source,) = blocks("docs/python.md", "python")
    assert len([line for line in source.splitlines() if line.strip()]) < 15
    Path("questions.csv").symlink_to(public_data("banking") / "questions.csv")
    checks = """
        from sklearn.metrics import precision_recall_fscore_support as figures
        workspace = slicewatch.Workspace()
        cells = release.to_pandas().set_index(["dimension", "slice"])
        for side, model in (("baseline", old), ("candidate", new)):
            theirs = figures(test.expected, model.predict(test.text), zero_division=0)
            run = workspace.get_run(getattr(release, side).run)
            ours = pd.DataFrame(map(vars, run.classes)).drop(columns="label")
            assert abs(ours.to_numpy().T - theirs).max() < 1e-9
            assert abs(cells.loc["task", side].drop("all").to_numpy() - theirs[1]).max() < 1e-9
        taken = set(test.groupby("expected").head(1).text.iloc[::2])
        said = dict(zip(test.text, old.predict(test.text)))
        both = {"old": lambda case: said[case["text"]]}
        both["greedy"] = lambda case: "age_limit" if case["text"] in taken else said[case["text"]]
        gate = {"max_drop": {"task": 0.2}}  # one of a class's eight cases may go
        suite = slicewatch.Suite("greedy", test, scorers={"task": "label"}, targets=both, gate=gate)
        workspace.gate(suite, baseline="old", target="greedy", repeats=1)
    """
    cells = map(nbformat.v4.new_code_cell, (source, textwrap.dedent(checks)))
    notebook = nbclient.execute(nbformat.v4.new_notebook(cells=list(cells)))
    first, second = (each.outputs[-1].data for each in notebook.cells)
    assert first["text/plain"].split(":")[0] in first["text/html"]
    assert second["text/plain"].startswith("Blocked: precision fell")
    assert "label=age_limit" in second["text/plain"]


def test_a_frame_with_gaps_lists_and_numpy_values_gives_clean_cases(workspace):
    frame = pd.DataFrame(
        {
            "q": ["a", "b", "<b>c"],
            "n": [1, None, 3],
            "expected": [["x", "1"], "y", np.array(["3"])],
            "tag:lang": pd.Categorical(["it", None, "en"]),
        },
        index=pd.Index([7, 8, 9], name="id"),
    )
    metrics = {
        "short": lambda output: len(output) < 2,
        "same": lambda output, expected: {"score": output in expected, "reason": "looked"},
        "asked": lambda output, case: 0.25 if case["variables"]["q"] == "a" else 0.75,
    }
    bot = {"bot": lambda variables: variables["n"]}
    run = workspace.run(
        Suite("s", frame, scorers=EXACT, metrics=metrics, targets=bot), target="bot"
    )
    table = run.to_pandas().set_index("case")
    assert table["output"].to_dict() == {"7": "1", "8": "", "9": "3"}
    assert list(table["score:task"]) == [1, 0, 1]
    assert (table.loc["7", "reason:same"], table.loc["9", "tag:lang"]) == ("looked", "en")
    assert run.value("asked") == pytest.approx(1.75 / 3)
    assert "lang=it" in run._repr_html_()
    assert pickle.loads(pickle.dumps(run)) == run


def test_it_runs_inside_an_event_loop_and_shows_in_the_store(workspace):
    async def wrong(variables):
        return "<script>"

    async def in_a_notebook():
        suite = Suite("<s>", echo_cases(12), scorers=EXACT, targets={"a": echo, "b": wrong})
        return workspace.gate(suite, baseline="a", target="b")

    release = asyncio.run(in_a_notebook())
    assert release.verdict == "block"
    assert "<s>" not in release._repr_html_()
    assert release.to_pandas().loc[0, ["slice", "dimension", "delta"]].tolist() == [
        "all",
        "task",
        -1,
    ]
    assert [each.release for each in workspace.releases("<s>")] == [release.release]
    elsewhere = cli("run", "<s>", "-t", "b", command=SLICEWATCH)
    assert 'The function "wrong" lives in the notebook' in elsewhere.stderr


class Model:
    def __init__(self):
        self.is_right, self.calls = True, 0

    def answer(self, variables):
        self.calls += 1
        return variables["q"] if self.is_right else "no"

    def grade(self, output):
        return self.is_right or output != "bad"


def test_a_target_that_cannot_be_hashed_is_never_topped_up_from_an_earlier_pin(workspace):
    model = Model()
    for size in (60, 61):
        suite = Suite("s", echo_cases(size), scorers=EXACT, targets={"t": model.answer})
        model.calls = 0
        pinned = workspace.pin_baseline(suite, target="t", repeats=2, reuse=True)
        assert (pinned.reused, model.calls) == (0, 2 * size)
    hashed = {"scorers": EXACT, "targets": {"t": echo}}
    workspace.pin_baseline(Suite("s", echo_cases(60), **hashed), target="t", repeats=2)
    assert workspace.pin_baseline(
        Suite("s", echo_cases(61), **hashed), target="t", repeats=2
    ).reused


def test_scores_of_a_scorer_that_cannot_be_hashed_are_never_reused(workspace):
    model = Model()
    targets = {"t": lambda variables: "bad" if variables["q"] < "q5" else "good"}
    suite = Suite("s", echo_cases(10), metrics={"m": model.grade}, targets=targets)
    assert workspace.pin_baseline(suite, target="t", repeats=2).value("m") == 1
    model.is_right = False
    total = workspace.gate(suite, target="t").cells[0]
    assert (total.baseline, total.candidate) == (0.5, 0.5)


def test_a_fingerprint_follows_all_that_a_function_reads():
    def make(words):
        def helper(text):
            return [each for each in words if each in textwrap.dedent(text)]

        return lambda variables: helper(variables["q"])

    assert fingerprint(make(["a"])) == fingerprint(make(["a"])) != fingerprint(make(["b"]))
    first, second = (lambda v: 1), (lambda v: 2)
    assert fingerprint(first) != fingerprint(second)
    assert fingerprint(make([Model()])) is None
    assert fingerprint(eval("lambda variables: 1")) is None


@pytest.mark.parametrize(
    ("cases", "settings", "said"),
    [
        ([], {}, "no cases"),
        ({"q": ["a"]}, {}, "a DataFrame, a list of dicts"),
        (["a"], {}, "row 1: this is not an object"),
        ([{"expected": "a"}], {}, "no input"),
        ([{"q": "a"}], {"scorers": EXACT}, "row 1: the exact scorer needs an expected answer"),
        (echo_cases(1), {"metrics": {"latency": len}}, "built-in dimension"),
        (echo_cases(1), {"gate": {"max_drop": {"tone": 0.1}}}, 'no metric "tone"'),
        (echo_cases(1), {"gate": {"slices": {"a=b": {}}}}, 'no case is in the slice "a=b"'),
        (echo_cases(1), {"target": {}}, 'Did you mean "targets"'),
    ],
)
def test_bad_input_is_refused_when_the_suite_is_made(cases, settings, said):
    with pytest.raises(InputError, match=said):
        Suite("s", cases, **settings)
