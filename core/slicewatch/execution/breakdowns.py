"""A run's figures by class and by field."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from statistics import fmean
from typing import Any

from slicewatch.decision import classes
from slicewatch.decision.tally import Tallies
from slicewatch.model import limits
from slicewatch.model.dimensions import PRECISION
from slicewatch.model.run import FieldScore
from slicewatch.model.suite import Suite, slice_of_class
from slicewatch.scorers.grading import without_reasoning
from slicewatch.scorers.structured import Fields
from slicewatch.store import samples
from slicewatch.store.database import Store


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
    return [
        asdict(each)
        for name in suite.definition.dimensions
        if any(isinstance(scorer, Fields) for scorer in suite.scorers(name))
        for each in _field_scores(store, run, suite, name)
    ]


def _field_scores(store: Store, run: str, suite: Suite, dimension: str) -> Iterator[FieldScore]:
    found: defaultdict[str, defaultdict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for case_id, _, output in samples.answers_of(store, run, None):
        case = suite.by_id[case_id]
        for check in suite.definition.checks(case, dimension) if output is not None else ():
            if isinstance(check, Fields):
                matches = check.matches(without_reasoning(output), case.expected_in(dimension))
                for name, is_right in matches.items():
                    found[name][case_id].append(is_right)
    commonest = sorted(found, key=lambda name: -len(found[name]))[: limits.FIELDS]
    for name in sorted(commonest):
        value = fmean(map(fmean, found[name].values()))
        yield FieldScore(dimension=dimension, field=name, cases=len(found[name]), value=value)
