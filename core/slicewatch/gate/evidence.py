"""The cases and answers behind a release."""

from collections.abc import Sequence
from dataclasses import dataclass

from slicewatch.gate.release import CaseChange, Cell, Example, Release
from slicewatch.gate.wording import worst_first
from slicewatch.phrases import clip
from slicewatch.runs.browse import SampleReader, suite_of
from slicewatch.runs.results import Sample
from slicewatch.runs.rulers import Rulers
from slicewatch.store.database import Store
from slicewatch.suites.case import Case
from slicewatch.suites.suite import Suite

_EXAMPLES = 5
_EXAMPLE_CHARACTERS = 2_000


@dataclass(frozen=True)
class SideBySide:
    """A changed case with, from each side, a repeat that shows the change."""

    change: CaseChange
    case: Case
    baseline: Sample
    candidate: Sample


def changes_in(
    suite: Suite, changes: Sequence[CaseChange], cell: Cell, *, broken: bool
) -> list[CaseChange]:
    """Critical cases first, then the largest changes, then the suite's order."""
    position = {case: index for index, case in enumerate(suite.slices[cell.slice])}
    inside = [
        change
        for change in changes
        if (change.dimension, change.broken) == (cell.dimension, broken) and change.case in position
    ]
    return sorted(
        inside,
        key=lambda change: (
            not suite.by_id[change.case].critical,
            -abs(change.candidate - change.baseline),
            position[change.case],
        ),
    )


def changes_of_cell(
    store: Store, release: Release, cell: Cell, *, broken: bool
) -> list[CaseChange]:
    return changes_in(suite_of(store, release.candidate.run), release.changes, cell, broken=broken)


def side_by_side(
    store: Store, baseline_run: str, candidate_run: str, changes: Sequence[CaseChange]
) -> list[SideBySide]:
    rulers = Rulers.of_run(store, candidate_run)
    cases = {change.case for change in changes}
    before, after = (
        list(SampleReader(store, run, rulers).of_cases(cases))
        for run in (baseline_run, candidate_run)
    )
    return [
        SideBySide(
            change,
            rulers.suite.by_id[change.case],
            _showing(before, change, best=change.broken),
            _showing(after, change, best=not change.broken),
        )
        for change in changes
    ]


def examples(
    store: Store,
    baseline_run: str,
    candidate_run: str,
    cells: Sequence[Cell],
    changes: Sequence[CaseChange],
) -> list[Example]:
    """Five broken cases, from the worst cells first."""
    suite = suite_of(store, candidate_run)
    chosen: dict[str, CaseChange] = {}
    for cell in worst_first([cell for cell in cells if cell.broken]):
        for change in changes_in(suite, changes, cell, broken=True):
            chosen.setdefault(change.case, change)
        if len(chosen) >= _EXAMPLES:
            break
    return [
        Example(
            case=pair.case.id,
            dimension=pair.change.dimension,
            input=pair.case.label,
            expected=clip(pair.case.expected, _EXAMPLE_CHARACTERS),
            baseline_output=clip(pair.baseline.output or "", _EXAMPLE_CHARACTERS),
            candidate_output=clip(pair.candidate.output or "", _EXAMPLE_CHARACTERS),
            reason=pair.candidate.reasons[pair.change.dimension],
        )
        for pair in side_by_side(store, baseline_run, candidate_run, [*chosen.values()][:_EXAMPLES])
    ]


def _showing(samples: Sequence[Sample], change: CaseChange, *, best: bool) -> Sample:
    name = change.dimension
    scored = [s for s in samples if s.case == change.case and s.scores.get(name) is not None]
    pick = max if best else min
    return pick(scored, key=lambda sample: (bool(sample.passes[name]), sample.scores[name] or 0))
