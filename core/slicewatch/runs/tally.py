"""Reduces a run's samples to per-case counts, and those to the run's summary."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from slicewatch.runs.results import PENDING
from slicewatch.runs.rulers import Rulers
from slicewatch.scoring.base import DIMENSIONS, Dimension
from slicewatch.stats.estimates import mean, p95
from slicewatch.store import samples
from slicewatch.store.database import Store
from slicewatch.store.samples import Mark, Measured


@dataclass(slots=True)
class CaseTally:
    """One case in one dimension. `values` are passes (1) and fails (0), graded scores, or ms."""

    samples: int = 0
    errors: int = 0
    values: list[float] = field(default_factory=list)

    @property
    def missing(self) -> int:
        """Errors and unscored samples."""
        return self.samples - len(self.values)

    @property
    def mean(self) -> float:
        return sum(self.values) / len(self.values)


#: dimension -> case -> tally. A case is absent from a dimension that doesn't apply to it.
Tallies = dict[Dimension, dict[str, CaseTally]]


def tally(store: Store, run: str, rulers: Rulers, cases: Collection[str]) -> Tallies:
    tallies: defaultdict[str, defaultdict[str, CaseTally]] = defaultdict(
        lambda: defaultdict(CaseTally)
    )
    rows = [row for row in samples.measured(store, run) if row.case_id in cases]
    timed = any(row.latency_ms is not None for row in rows)
    for row in rows:
        for dimension in [*rulers.of(row.case_id), *(["latency"] if timed else [])]:
            tallies[dimension][row.case_id].samples += 1
            tallies[dimension][row.case_id].errors += row.outcome == "error"
        if row.latency_ms is not None:
            tallies["latency"][row.case_id].values.append(row.latency_ms)
    for mark in samples.marks(store, run):
        usable = mark.case_id in cases and mark.passed is not None
        if usable and rulers.made(mark.case_id, mark.dimension, mark.ruler):
            case = tallies[mark.dimension][mark.case_id]
            if mark.value is None:  # the dimension does not concern this sample
                case.samples -= 1
            else:
                case.values.append(
                    mark.value if _is_graded(rulers, mark) else float(bool(mark.passed))
                )
    kept = {
        name: {case: each for case, each in tallies[name].items() if each.samples}
        for name in DIMENSIONS
    }
    return {name: by_case for name, by_case in kept.items() if by_case}


def _is_graded(rulers: Rulers, mark: Mark) -> bool:
    """A graded task or faithfulness judge gives its mean score. All else gives a pass rate."""
    return mark.dimension != "safety" and any(
        judge.spec.is_graded
        for name, ruler in rulers.of(mark.case_id).items()
        if name == mark.dimension
        for judge in ruler.judges
    )


def cell_value(dimension: Dimension, cases: Iterable[CaseTally]) -> float | None:
    """The p95 over samples for latency. Otherwise repeats are averaged first, then cases."""
    if dimension == "latency":
        return p95([value for case in cases for value in case.values])
    return mean([case.mean for case in cases if case.values])


def counts(by_outcome: dict[str, int]) -> dict[str, int]:
    count = Counter(by_outcome)
    return {
        "samples": count.total(),
        "passed": count["passed"],
        "failed": count["failed"],
        "errors": count["error"],
        "unscored": count["unscored"] + count[PENDING],
    }


def summarise(store: Store, run: str, rulers: Rulers) -> dict[str, Any]:
    """The fields of `Run` that depend on its samples."""
    rows = samples.measured(store, run)
    tallies = tally(store, run, rulers, rulers.suite.by_id)
    cells = []
    for name, members in rulers.suite.slices.items():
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
        "cells": cells,
    }


def _total(rows: list[Measured], column: str) -> float | None:
    known = [value for row in rows if (value := getattr(row, column)) is not None]
    return sum(known) if known else None
