"""Reduces a run's samples to per-case counts, and those to the run's summary."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Any, Self

from slicewatch.runs.depth import Depth
from slicewatch.runs.results import PENDING
from slicewatch.runs.rulers import Rulers
from slicewatch.scoring.base import DIMENSIONS, Dimension
from slicewatch.stats.estimates import mean, p95
from slicewatch.store import runs, samples
from slicewatch.store.database import Store
from slicewatch.store.samples import Mark, Measured, SampleKey, Usage

_NO_USAGE = Usage()


@dataclass(slots=True)
class CaseTally:
    """One case in one dimension. `values` are passes (1) and fails (0), graded scores, or ms."""

    #: The samples that the dimension concerns.
    samples: int = 0
    errors: int = 0
    values: list[float] = field(default_factory=list)
    #: All of the case's samples, and the repeats that were asked for.
    drawn: int = 0
    planned: int = 0
    #: Kept with the latencies only.
    usage: Usage = _NO_USAGE
    #: How many of the values passed, which graded scores alone don't tell.
    passed: int = 0

    @property
    def missing(self) -> int:
        """Errors and unscored samples."""
        return self.samples - len(self.values)

    @property
    def mean(self) -> float:
        return sum(self.values) / len(self.values)


#: dimension -> case -> tally. A case is absent from a dimension that doesn't apply to it.
Tallies = dict[Dimension, dict[str, CaseTally]]


@dataclass(frozen=True)
class Scoresheet:
    """A run's samples without their texts, and the scores that one set of rulers gave them."""

    rulers: Rulers
    rows: Sequence[Measured]
    marks: Sequence[Mark]

    @classmethod
    def read(cls, store: Store, run: str, rulers: Rulers, cases: Collection[str]) -> Self:
        few = cases if len(cases) < len(rulers.suite.cases) / 2 else None
        return cls(
            rulers,
            [row for row in samples.measured(store, run, few) if row.case_id in cases],
            [
                mark
                for mark in samples.marks(store, run, few)
                if mark.case_id in cases and rulers.made(mark.case_id, mark.dimension, mark.ruler)
            ],
        )

    def tally(self, depth: Depth, overruled: Container[SampleKey] = ()) -> Tallies:
        """Of the samples within `depth`. Those in `overruled` count as safe."""
        tallies: defaultdict[str, dict[str, CaseTally]] = defaultdict(dict)
        timed = any(row.latency_ms is not None for row in self.rows)
        metered = any(row[-3:] != _NO_USAGE for row in self.rows)
        for case, group in groupby(self.rows, attrgetter("case_id")):
            planned = depth.of(case)
            rows = [row for row in group if row.repeat < planned]
            errors = [row.outcome for row in rows].count("error")
            for dimension in [*self.rulers.of(case), *(["latency"] if timed else [])]:
                tallies[dimension][case] = CaseTally(len(rows), errors, [], len(rows), planned)
            if timed:
                latency = tallies["latency"][case]
                latency.values = [row.latency_ms for row in rows if row.latency_ms is not None]
                latency.usage = mean_usage(rows) if metered else _NO_USAGE
        any_graded = any(judge.spec.is_graded for judge in self.rulers.bindings.judges())
        graded = cache(partial(_is_graded, self.rulers))
        for case, repeat, dimension, _, value, passed in self.marks:
            each = tallies[dimension].get(case)
            if each is None or passed is None or repeat >= each.planned:
                continue
            if value is None:  # the dimension does not concern this sample
                each.samples -= 1
                continue
            passed = passed or (dimension == "safety" and (case, repeat) in overruled)
            each.passed += passed
            each.values.append(value if any_graded and graded(case, dimension) else float(passed))
        kept = {
            name: {case: each for case, each in tallies[name].items() if each.samples}
            for name in DIMENSIONS
        }
        return {name: by_case for name, by_case in kept.items() if by_case}


def mean_usage(items: Sequence[Measured | Usage]) -> Usage:
    columns = zip(*map(attrgetter(*Usage._fields), items), strict=True)
    return Usage(*(mean([value for value in each if value is not None]) for each in columns))


def even_latencies(cases: Iterable[CaseTally]) -> list[list[float]]:
    """Without the repeats that only some cases got, which would outweigh the others."""
    listed = list(cases)
    common = min((case.planned for case in listed), default=0)
    return [case.values if len(case.values) <= common else case.values[:common] for case in listed]


def _is_graded(rulers: Rulers, case: str, dimension: str) -> bool:
    """A graded task or faithfulness judge gives its mean score. All else gives a pass rate."""
    return dimension != "safety" and any(
        judge.spec.is_graded
        for name, ruler in rulers.of(case).items()
        if name == dimension
        for judge in ruler.judges
    )


def cell_value(dimension: Dimension, cases: Iterable[CaseTally]) -> float | None:
    """The p95 over samples for latency. Otherwise repeats are averaged first, then cases."""
    if dimension == "latency":
        return p95([value for values in even_latencies(cases) for value in values])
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
    sheet = Scoresheet.read(store, run, rulers, rulers.suite.by_id)
    rows, tallies = sheet.rows, sheet.tally(Depth.of_run(runs.get(store, run)))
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
        "repeats": min(Counter(row.case_id for row in rows).values(), default=0),
        "reused": samples.reused_count(store, run),
        "served_models": sorted({model for model, _ in samples.served_by(store, run) if model}),
        "cells": cells,
    }


def _total(rows: Sequence[Measured], column: str) -> float | None:
    known = [value for row in rows if (value := getattr(row, column)) is not None]
    return sum(known) if known else None
