"""Runs and releases for a notebook: as a DataFrame, and as a small picture."""

from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING

from slicewatch.model.case import ALL
from slicewatch.model.figures import by_slice, dimensions_in
from slicewatch.model.release import Cell, Release
from slicewatch.model.run import Run, Sample
from slicewatch.model.suite import Suite
from slicewatch.releases.view import CellTexts, ReleaseView
from slicewatch.reports import html

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ROWS = 12
_NESTED = ("interval", "baseline_usage", "candidate_usage")
_OF_A_SAMPLE = ("output", "error", "latency_ms", "input_tokens", "output_tokens", "cost")


def frame_of_cells(release: Release) -> "DataFrame":
    import pandas as pd

    names = [each.name for each in fields(Cell) if each.name not in _NESTED]
    rows = (
        {name: getattr(cell, name) for name in names}
        | (vars(cell.interval) if cell.interval else {})
        for cell in release.cells
    )
    after_delta = names.index("delta") + 1
    return pd.DataFrame(rows, columns=[*names[:after_delta], "low", "high", *names[after_delta:]])


def frame_of_samples(suite: Suite, samples: Iterable[Sample]) -> "DataFrame":
    import pandas as pd

    rows = []
    for sample in samples:
        case = suite.by_id[sample.case]
        row = {"case": sample.case, "repeat": sample.repeat, "outcome": sample.outcome}
        results = {"expected": case.expected} | {n: getattr(sample, n) for n in _OF_A_SAMPLE}
        inputs = {
            f"variable:{name}" if name in row or name in results else name: value
            for name, value in case.variables.items()
        }
        rows.append(
            row
            | inputs
            | results
            | {f"score:{name}": score for name, score in sample.scores.items()}
            | {f"reason:{name}": reason for name, reason in sample.reasons.items()}
            | {f"tag:{key}": v[0] if len(v) == 1 else v for key, v in case.tags.items()}
        )
    return pd.DataFrame(rows)


def html_of_release(release: Release) -> str:
    view = ReleaseView(release)
    notable = [cell for cell in view.ranked if cell.cause] + [
        c for c in release.cells if c.slice == ALL
    ]
    rows = list(map(CellTexts.of, dict.fromkeys(notable)))[:_MOST_ROWS]
    return html.macro("notebook.html", "release")(view, rows)


def html_of_run(run: Run) -> str:
    rows = by_slice(run.cells)
    shown = dict(list(rows.items())[:_MOST_ROWS])
    return html.macro("notebook.html", "run")(run, shown, dimensions_in(run.cells), len(rows))
