"""A run's counts and cells, as lists show them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from slicewatch.decision.tally import Tallies, cell_value
from slicewatch.execution import breakdowns
from slicewatch.execution.scores import scoresheet
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS
from slicewatch.model.run import PENDING, Measured
from slicewatch.model.suite import Suite
from slicewatch.scorers.graders import Graders
from slicewatch.stats.estimates import pass_k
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
    gate, slices = graders.suite.definition.gate, graders.suite.counted_slices
    figures = [n for n in MEASURED_DIMENSIONS if any(gate.allows_cell(s, n) for s in slices)]
    rows, tallies = sheet.rows, sheet.tally(runs.get(store, run).plan.depth, figures=figures)
    by_class, precisions = breakdowns.of_classes(graders.suite, tallies)
    return {
        **counts(Counter(row.outcome for row in rows)),
        **{name: _total(rows, name) for name in ("input_tokens", "output_tokens", "cost")},
        "commonest_error": samples.commonest_error(store, run),
        "repeats": min(Counter(row.case_id for row in rows).values(), default=0),
        "reused": samples.reused_count(store, run),
        "served_models": sorted({model for model, _ in samples.served_by(store, run) if model}),
        "cells": [*_cells(graders.suite, tallies), *precisions],
        "fields": breakdowns.of_fields(store, run, graders.suite),
        **by_class,
    }


def _cells(suite: Suite, tallies: Tallies) -> Iterator[dict[str, Any]]:
    for name, members in suite.counted_slices.items():
        for dimension, by_case in tallies.items():
            if not suite.definition.gate.allows_cell(name, dimension):
                continue
            if cases := [by_case[case] for case in members if case in by_case]:
                valued = [case.values for case in cases if case.values]
                is_binary = not DIMENSIONS[dimension].measures and {*chain(*valued)} <= {0, 1}
                passes = ((int(sum(each)), len(each)) for each in valued)
                yield {
                    "slice": name,
                    "dimension": dimension,
                    "cases": len(valued),
                    "value": cell_value(dimension, cases),
                    "pass_k": pass_k(passes) if is_binary and valued else None,
                }


def _total(rows: Sequence[Measured], column: str) -> float | None:
    known = [value for row in rows if (value := getattr(row, column)) is not None]
    return sum(known) if known else None
