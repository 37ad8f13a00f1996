"""A run's counts and cells, as lists show them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from slicewatch.decision.tally import cell_value
from slicewatch.execution.scores import scoresheet
from slicewatch.model.measurements import Measured
from slicewatch.model.run import PENDING
from slicewatch.scorers.graders import Graders
from slicewatch.store import runs, samples
from slicewatch.store.database import Store


def counts(by_outcome: dict[str, int]) -> dict[str, int]:
    count = Counter(by_outcome)
    return {
        "samples": count.total(),
        "passed": count["passed"],
        "failed": count["failed"],
        "errors": count["error"],
        "unscored": count["unscored"] + count[PENDING],
    }


def summarise(store: Store, run: str, graders: Graders) -> dict[str, Any]:
    """The fields of `Run` that depend on its samples."""
    sheet = scoresheet(store, run, graders, graders.suite.by_id)
    rows, tallies = sheet.rows, sheet.tally(runs.get(store, run).plan.depth)
    cells = []
    for name, members in graders.suite.slices.items():
        for dimension, by_case in tallies.items():
            if cases := [by_case[case] for case in members if case in by_case]:
                valued = sum(bool(case.values) for case in cases)
                value = cell_value(dimension, cases)
                cells.append(
                    {"slice": name, "dimension": dimension, "cases": valued, "value": value}
                )
    return {
        **counts(Counter(row.outcome for row in rows)),
        **{name: _total(rows, name) for name in ("input_tokens", "output_tokens", "cost")},
        "commonest_error": samples.commonest_error(store, run),
        "repeats": min(Counter(row.case_id for row in rows).values(), default=0),
        "reused": samples.reused_count(store, run),
        "served_models": sorted({model for model, _ in samples.served_by(store, run) if model}),
        "cells": cells,
    }


def _total(rows: Sequence[Measured], column: str) -> float | None:
    known = [value for row in rows if (value := getattr(row, column)) is not None]
    return sum(known) if known else None
