import csv
from datetime import timedelta
from pathlib import Path

import pytest

from slicewatch import InputError
from slicewatch.model.figures import percent
from slicewatch.monitoring.regressions import drift, trends
from slicewatch.store import runs
from tests.support.files import echo_cases, write_recorded_suite
from tests.support.programs import cli, cli_json


def run_scoring(workspace, scores, prompt="{{q}}", **options):
    """A score of None is a provider's error."""
    rows = [
        {
            "id": f"c{n}",
            "output": "x",
            "score:task": score,
            "error": "down" if score is None else "",
        }
        for n, score in enumerate(scores)
    ]
    suite = write_recorded_suite(
        echo_cases(len(rows)), rows, rows, prompt=prompt, scorers={"task": "recorded"}
    )
    return workspace.run(suite, target="new", **options)


def test_drift_worked_by_hand():
    assert percent(drift(0.892, 0.853)) == "+4.4%"
    assert percent(drift(0.5, 0.6)) == "-20.0%"
    assert (drift(0, 0), drift(None, None)) == (None, None)


def test_a_row_follows_a_prompt_through_its_edits(workspace):
    run_scoring(workspace, [1.0, 0.9])
    run_scoring(workspace, [0.6, None], prompt="Edited {{q}}")
    (row,) = cli_json("regressions", "--csv", "out.csv")["rows"]
    assert (row["prompt"], row["provider"], row["model"], row["state"]) == (
        "tiny",
        "recorded",
        "new.csv",
        "incomplete",
    )
    assert (row["runs"], row["passed"], row["failed"], row["errors"]) == (4, 2, 1, 1)
    # The cases' means are 0.8 and 0.9, and their latest scores 0.6 and 0.9.
    assert (row["mean"], row["last"], row["drift"]) == pytest.approx((0.85, 0.75, 0.1 / 0.85))
    assert row["history"] == pytest.approx([0.95, 0.75])
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert [float(line["drift"]) for line in csv.DictReader(file)] == [row["drift"]]
    assert "+11.8%" in cli("regressions").stdout


def test_running_the_hardest_case_alone_is_no_drift(workspace):
    run_scoring(workspace, [1.0, 1.0, 0.1])
    for _ in range(3):
        run_scoring(workspace, [1.0, 1.0, 0.1], cases=["c2"])
    (row,) = trends(workspace._context)
    assert (row.runs, row.mean, row.drift) == (6, pytest.approx(0.7), pytest.approx(0))


@pytest.mark.parametrize(
    ("scores", "state", "last"),
    [
        ([1], "all passed", 1),
        ([0, None], "incomplete", 0),
        ([1, None], "incomplete", 1),
        ([1, 0], "mixed", 0.5),
        ([None], "all failed", None),
    ],
)
def test_an_error_is_neither_a_pass_nor_a_zero(workspace, scores, state, last):
    run_scoring(workspace, scores)
    (row,) = trends(workspace._context)
    assert (row.state, row.last) == (state, last)


def test_the_period_and_variants(workspace):
    old = run_scoring(workspace, [0.2])
    runs.change(workspace._context, old.run, created_at=old.created_at - timedelta(days=31))
    run_scoring(workspace, [1.0])
    workspace.run("tiny", target="new", prompt="Try {{q}}")
    assert [(row.prompt[:13], row.runs) for row in trends(workspace._context)] == [
        ("tiny", 1),
        ("tiny (variant", 1),
    ]
    assert {row.prompt: row.runs for row in trends(workspace._context, 32)}["tiny"] == 2
    with pytest.raises(InputError, match="from 1 to 90"):
        trends(workspace._context, 91)
