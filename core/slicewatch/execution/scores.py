"""Reads a run's graders, and the scores that they gave."""

from collections.abc import Collection

from slicewatch.decision.classes import mistakes_among
from slicewatch.decision.tally import Scoresheet
from slicewatch.model.hashing import digest
from slicewatch.scorers.graders import Bindings, Graders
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
    )
