"""Reads a run's scores, and sums them up: its counts, cells, classes and fields."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from statistics import fmean
from typing import Any

from slicewatch.decision import classes
from slicewatch.decision.classes import mistakes_among
from slicewatch.decision.tally import Scoresheet, Tallies, cell_value
from slicewatch.model import limits
from slicewatch.model.batch import SHARE_PAID
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, PRECISION
from slicewatch.model.hashing import digest
from slicewatch.model.run import PENDING, FieldScore, Measured
from slicewatch.model.suite import Suite, slice_of_class
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.scorers.structured import FieldMatches, dimensions_with_fields, field_matches
from slicewatch.stats.estimates import pass_k
from slicewatch.store import runs, samples, suites, versions
from slicewatch.store.database import Store

# One release asks for the same graders several times, and making them reads every case.
_RECENT: dict[tuple[str, ...], Graders] = {}


def graders_of(store: Store, run: str) -> Graders:
    row = runs.get(store, run)
    key = row.suite_version, digest(row.plan.scorers), versions.edition(store)
    if (found := _RECENT.get(key)) is None:
        bindings = Bindings.from_document(row.plan.scorers)
        found = Graders(suites.load(store, row.suite_version), bindings)
        _RECENT.clear()
        _RECENT[key] = found
    return found


def scoresheet(store: Store, run: str, graders: Graders, cases: Collection[str]) -> Scoresheet:
    few = cases if len(cases) < len(graders.suite.cases) / 2 else None
    return Scoresheet(
        graders,
        [row for row in samples.measured(store, run, few) if row.case_id in cases],
        [
            mark
            for mark in samples.marks(store, run, few)
            if mark.case_id in cases and graders.made(mark.case_id, mark.dimension, mark.ruler)
        ],
        mistakes_among(graders.suite, samples.answers_of(store, run, few))
        if graders.suite.label_dimension
        else {},
        field_matches(graders.suite, samples.answers_of(store, run, cases))
        if dimensions_with_fields(graders.suite)
        else {},
    )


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
    by_class, precisions = of_classes(graders.suite, tallies)
    return {
        **counts(Counter(row.outcome for row in rows)),
        **{name: _total(rows, name) for name in ("input_tokens", "output_tokens")},
        "cost": _paid(rows, is_batched=bool(runs.get(store, run).plan.target.get("batch"))),
        "commonest_error": samples.commonest_error(store, run),
        "repeats": min(Counter(row.case_id for row in rows).values(), default=0),
        "reused": samples.reused_count(store, run),
        "served_models": sorted({model for model, _ in samples.served_by(store, run) if model}),
        "cells": [*_cells(graders.suite, tallies), *precisions],
        "fields": of_fields(store, run, graders.suite),
        **by_class,
    }


def _paid(rows: Sequence[Measured], *, is_batched: bool) -> float | None:
    """A sample's own cost is as listed, so that it compares with one from a direct call."""
    listed = _total(rows, "cost")
    saved = sum(row.cost or 0 for row in rows if is_batched and row.latency_ms is None)
    return listed and listed - (1 - SHARE_PAID) * saved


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


def of_classes(suite: Suite, tallies: Tallies) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Further fields of the run, and its cells of precision."""
    by_case = tallies.get(suite.label_dimension or "", {})
    if not (matrix := classes.confusion(by_case, classes.classes_of(suite))):
        return {}, []
    scores, precise = classes.class_scores(matrix), classes.precisions(matrix)
    cells = [
        {"slice": slice_of_class(each.label), "dimension": PRECISION, "cases": each.support}
        | {"value": precise.get(each.label)}
        for each in scores
    ]
    return {
        "macro_f1": fmean(each.f1 for each in scores),
        "classes": list(map(vars, scores)),
        "confusion": list(map(vars, matrix)),
    }, cells


def of_fields(store: Store, run: str, suite: Suite) -> list[dict[str, Any]]:
    dimensions = dimensions_with_fields(suite)
    matches = field_matches(suite, samples.answers_of(store, run, None)) if dimensions else {}
    return [asdict(each) for name in dimensions for each in _field_scores(matches, name)]


def _field_scores(matches: FieldMatches, dimension: str) -> Iterator[FieldScore]:
    found: defaultdict[str, defaultdict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for (case_id, _, of), fields in matches.items():
        for name, is_right in fields.items() if of == dimension else ():
            found[name][case_id].append(is_right)
    commonest = sorted(found, key=lambda name: -len(found[name]))[: limits.FIELDS]
    for name in sorted(commonest):
        value = fmean(map(fmean, found[name].values()))
        yield FieldScore(dimension=dimension, field=name, cases=len(found[name]), value=value)
