"""What lies behind a release: its cases and answers, and what differs behind a hash that moved."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from slicewatch._util.texts import text_diff
from slicewatch.decision import guards
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.fields import fields_in, slice_of_field
from slicewatch.decision.precision import answered_classes
from slicewatch.decision.ranking import worst_first
from slicewatch.decision.rule import Outcome
from slicewatch.decision.tally import ROUNDING
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, PRECISION
from slicewatch.model.figures import figure
from slicewatch.model.phrases import clip
from slicewatch.model.release import CaseChange, Cell, Example, Release, Side, SideBySide
from slicewatch.model.run import Sample
from slicewatch.model.spec import flattened
from slicewatch.model.suite import Suite
from slicewatch.model.target import as_text, as_written
from slicewatch.runs.browse import SampleReader, suite_of
from slicewatch.runs.inner import inner_changes
from slicewatch.runs.scores import graders_of
from slicewatch.store import versions
from slicewatch.store.database import Store

_EXAMPLES = 5
_EXAMPLE_CHARACTERS = 2_000
_MOST_CASES_SHOWN = 50


@reads
def changes_of_cell(
    store: Store, release: Release, cell: Cell, *, broken: bool
) -> list[CaseChange]:
    """Critical cases first, then the largest changes, then the suite's order."""
    suite = suite_of(store, release.candidate.run)
    name = ALL if cell.dimension == PRECISION else cell.cases_of
    own = cell.slice if cell.dimension == PRECISION else cell.field and slice_of_field(cell.field)
    members = suite.counted_slices.get(name, [])  # they may all have been forgotten since
    if release.reserve and cell.reserve_cases:
        drawn = suite_of(store, release.reserve.candidate.run).counted_slices.get(name, [])
        paired = (case for case in drawn if case in release.reserve.candidate.depth.deeper)
        members = [*members, *islice(paired, cell.reserve_cases)]
    position = {case: index for index, case in enumerate(members)}
    inside = [
        change
        for change in (*release.changes, *(release.reserve.changes if release.reserve else ()))
        if (change.dimension, change.broken) == (cell.dimension, broken)
        and change.case in position
        and change.slice == own
    ]
    return sorted(
        inside,
        key=lambda change: (
            not (change.case in suite.by_id and suite.by_id[change.case].critical),
            -abs(change.candidate - change.baseline),
            position[change.case],
        ),
    )


def side_by_side(
    store: Store, baseline_run: str, candidate_run: str, changes: Sequence[CaseChange]
) -> list[SideBySide]:
    graders = graders_of(store, candidate_run)
    cases = {change.case for change in changes}
    before, after = (
        list(SampleReader(store, run, graders).of_cases(cases))
        for run in (baseline_run, candidate_run)
    )
    found = []
    for change in changes:
        is_of_a_class = change.dimension == PRECISION
        dimension = str(graders.suite.label_dimension) if is_of_a_class else change.dimension
        was = _showing(before, change.case, dimension, best=change.broken)
        now = _showing(after, change.case, dimension, best=not change.broken)
        if was and now:
            found.append(SideBySide(change, graders.suite.by_id[change.case], was, now, dimension))
    return found


def examples(
    store: Store, baseline: Side, candidate: Side, evidence: Evidence, outcome: Outcome
) -> list[Example]:
    """Five failing cases, from the worst cells first."""
    graders = graders_of(store, candidate.run)
    chosen: dict[str, str] = {}
    for case_id, dimension in _failing(graders.suite, evidence, outcome):
        chosen.setdefault(case_id, dimension)
        if len(chosen) == _EXAMPLES:
            break
    before, after = (
        list(SampleReader(store, side.run, graders).of_cases(set(chosen)))
        for side in (baseline, candidate)
    )
    counted = [each for each in after if (each.case, each.repeat) not in candidate.overruled]
    found = []
    for case_id, dimension in chosen.items():
        case = graders.suite.by_id[case_id]
        was = _showing(before, case_id, dimension, best=True)
        now = _showing(counted, case_id, dimension, best=False)
        if now:
            took = f"took {figure(dimension, _measured(now, dimension))}"
            found.append(
                Example(
                    case=case_id,
                    dimension=dimension,
                    input=case.label,
                    expected=clip(case.expected_in(dimension), _EXAMPLE_CHARACTERS),
                    baseline_output=clip((was.output if was else "") or "", _EXAMPLE_CHARACTERS),
                    candidate_output=clip(now.output or "", _EXAMPLE_CHARACTERS),
                    reason=now.reasons.get(dimension, took),
                )
            )
    return found


def _failing(suite: Suite, evidence: Evidence, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """Where a cell regressed, any case that added to it. Elsewhere, broken cases only."""
    yield from ((p.case, p.dimension) for p in outcome.protected if p.state != "unanswered")
    for case in outcome.failing_new:
        scored = {name: each.get(case) for name, each in evidence.now.candidate.items()}
        means = {name: each.mean for name, each in scored.items() if each and each.values}
        yield (
            case,
            min((name for name in means if name in evidence.scored), key=means.__getitem__),
        )
    classes = {each.slice: each.changes for each in answered_classes(evidence)}
    of_fields = {(each.dimension, each.name): each.evidence for each in fields_in(evidence)}
    for cell in worst_first(outcome.cells):
        if cell.dimension == PRECISION:
            mistaken = (each.case for each in classes.get(cell.slice, ()) if each.broken)
            yield from ((case, str(suite.label_dimension)) for case in mistaken)
        elif cell.status == "regressed" or cell.broken:
            losses = _losses(of_fields.get((cell.dimension, cell.field or ""), evidence), cell)
            least = 0 if cell.status == "regressed" else 0.5 - ROUNDING
            worse = [case for case, loss in losses.items() if loss > least]
            for case in sorted(worse, key=lambda c: (not suite.by_id[c].critical, -losses[c])):
                yield case, cell.dimension


def _losses(evidence: Evidence, cell: Cell) -> dict[str, float]:
    members, after = evidence.slices[cell.cases_of], evidence.now.candidate[cell.dimension]
    answered = {case: after[case] for case in members if case in after and after[case].values}
    if cell.dimension in MEASURED_DIMENSIONS:
        return {case: max(each.values) for case, each in answered.items()}
    if guards.breaches_its_wall(cell):
        return {case: 1 - each.mean for case, each in answered.items()}
    pairs = evidence.now.pairs(cell.dimension, members)
    return {case: round(then.mean - now.mean, 9) for case, (then, now) in pairs.items()}


def _showing(samples: Sequence[Sample], case: str, dimension: str, *, best: bool) -> Sample | None:
    def merit(sample: Sample) -> tuple[bool, float]:
        if dimension in MEASURED_DIMENSIONS:
            return True, -(_measured(sample, dimension) or 0)
        return bool(sample.passes[dimension]), sample.scores[dimension] or 0

    scored = [
        each
        for each in samples
        if each.case == case and each.scores.get(dimension, _measured(each, dimension)) is not None
    ]
    return (max if best else min)(scored, key=merit) if scored else None


def _measured(sample: Sample, dimension: str) -> float | None:
    return getattr(sample, DIMENSIONS[dimension].measures or "", None)


@reads
def diff_lines(store: Store, release: Release, part: str) -> list[str]:
    """Lines that start with "-" (baseline), "+" (candidate) or a space."""
    before, after = (_document(store, side, part) for side in (release.baseline, release.candidate))
    if part == "dataset":
        return _case_diff(store, before, after)
    inner = inner_changes(store, release.baseline.run, release.candidate.run).get(part, ([], []))
    if part == "prompt":
        old, new = (as_text(as_written(each)).split("\n") for each in (before, after))
        return text_diff(old + inner[0], new + inner[1])
    if part == "tools":
        before, after = (each | {"tools": _by_name(each)} for each in (before, after))
    return text_diff(_flatten(before) + inner[0], _flatten(after) + inner[1])


def _case_diff(store: Store, before: dict[str, str], after: dict[str, str]) -> list[str]:
    changed = sorted(case for case in before | after if before.get(case) != after.get(case))
    shown = changed[:_MOST_CASES_SHOWN]
    shas = [side[case] for case in shown for side in (before, after) if case in side]
    cases = versions.documents(store, shas)
    lines = []
    for case in shown:
        if case in before and case in after:
            old, new = _flatten(cases[before[case]]), _flatten(cases[after[case]])
            lines += [f" {case}", *(f"-  {clip(line, 300)}" for line in old if line not in new)]
            lines += [f"+  {clip(line, 300)}" for line in new if line not in old]
        else:
            lines.append(f"+{case} (added)" if case in after else f"-{case} (removed)")
    if len(changed) > len(shown):
        lines.append(f" … and {len(changed) - len(shown):,} more cases")
    return lines


def _document(store: Store, side: Side, part: str) -> Any:
    """One side may have no tools."""
    return versions.document(store, sha) if (sha := vars(side.manifest).get(part)) else {}


def _by_name(document: dict[str, Any]) -> dict[str, Any]:
    return {each["name"]: each for each in document.get("tools", ())}


def _flatten(document: Any) -> list[str]:
    return [
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in flattened(document).items()
    ]
