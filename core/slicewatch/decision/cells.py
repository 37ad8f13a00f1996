"""A cell's values: what each side scored, and how that stands to its limit."""

from collections.abc import Sequence
from dataclasses import replace
from math import fsum

import numpy as np

from slicewatch.decision.evidence import Evidence, Pair
from slicewatch.decision.precision import answered_classes
from slicewatch.decision.tally import (
    MOST_MISSING,
    ROUNDING,
    CaseTally,
    cell_value,
    is_change,
    mean_usage,
)
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS
from slicewatch.model.release import CaseChange, Cell, Usage
from slicewatch.stats.agreement import spearman
from slicewatch.stats.estimates import paired_interval
from slicewatch.stats.power import Design, rerun_noise


def changed_cases(evidence: Evidence) -> list[CaseChange]:
    of_scores = [
        CaseChange(case=case, dimension=dimension, baseline=before.mean, candidate=after.mean)
        for dimension, by_case in evidence.now.candidate.items()
        if dimension in evidence.scored
        for case, (before, after) in evidence.now.pairs(dimension, sorted(by_case)).items()
        if is_change(after.mean - before.mean)
    ]
    return [*of_scores, *(c for each in answered_classes(evidence) for c in each.changes)]


def changed_in_reserve(evidence: Evidence) -> list[CaseChange]:
    if (reserve := evidence.reserve) is None:
        return []
    return changed_cases(replace(evidence, now=reserve.look, classes=reserve.classes))


def tallies_of(
    evidence: Evidence, name: str, dimension: str
) -> tuple[list[CaseTally], list[CaseTally]]:
    """All that each side has in a cell, paired or not."""
    before, after = (
        [by_case[case] for case in evidence.slices[name] if case in by_case]
        for by_case in (
            evidence.now.baseline.get(dimension, {}),
            evidence.now.candidate[dimension],
        )
    )
    return before, after


def measured_cells(evidence: Evidence) -> list[Cell]:
    return [
        cell
        for name in evidence.slices
        for dimension in evidence.now.candidate
        if (cell := measure(evidence, name, dimension))
    ]


def has_limit(cell: Cell) -> bool:
    return cell.cases > 0 and (cell.max_drop is not None or cell.max_rise is not None)


def has_test(cell: Cell) -> bool:
    """Nearly all cells with a usual limit lie far inside it, and their test is slow."""
    return has_limit(cell) and (not cell.has_usual_limit or is_suspect(cell) or has_gained(cell))


def is_suspect(cell: Cell) -> bool:
    """Whether it moved past its limit for the worse."""
    return _is_past_its_limit(cell, cell.baseline, cell.candidate)


def has_gained(cell: Cell) -> bool:
    return _is_past_its_limit(cell, cell.candidate, cell.baseline)


def lacks_too_much(cell: Cell) -> bool:
    return cell.missing_share > MOST_MISSING + ROUNDING


def _is_past_its_limit(cell: Cell, before: float | None, after: float | None) -> bool:
    if before is None or after is None:
        return False
    if cell.max_rise is not None:
        harmless = DIMENSIONS[cell.dimension].harmless_rise * cell.has_usual_limit
        return after > max(before * (1 + cell.max_rise + ROUNDING), before + harmless)
    return cell.max_drop is not None and before - after > cell.max_drop + ROUNDING


def measure(evidence: Evidence, name: str, dimension: str) -> Cell | None:
    """None if the dimension concerns no case of the slice."""
    before, after = tallies_of(evidence, name, dimension)
    settings = evidence.settings
    if not after or not (
        settings.allows_cell(name, dimension) or dimension in evidence.usual_rises
    ):
        return None
    pairs = list(evidence.now.pairs(dimension, evidence.slices[name]).values())
    baseline = cell_value(dimension, (pair[0] for pair in pairs))
    candidate = cell_value(dimension, [pair[1] for pair in pairs] or after)
    wall = settings.wall(name, dimension)
    cell = Cell(
        slice=name,
        dimension=dimension,
        cases=len(pairs),
        baseline=baseline,
        candidate=candidate,
        delta=None if baseline is None or candidate is None else candidate - baseline,
        wall=wall,
        against_wall=None if wall is None else cell_value(dimension, after),
        repeats=min(case.drawn for case in after),
        undefined=None if pairs else "no case has a value on both sides",
    )
    if dimension in MEASURED_DIMENSIONS:
        return _with_measured_figures(evidence, cell, before, after)
    cell = replace(cell, missing_share=max(_missing_share(side) for side in (before, after)))
    return _with_score_figures(evidence, cell, dimension, pairs) if pairs else cell


def is_unmeasured(evidence: Evidence, cell: Cell) -> bool:
    """Whether a side has answers without the cost or the tokens that a limit needs."""
    before, after = tallies_of(evidence, cell.slice, cell.dimension)
    lacks = cell.missing_share == 1 or any(c.missing > c.errors for c in (*before, *after))
    return (
        DIMENSIONS[cell.dimension].needs_limit
        and (not cell.has_usual_limit or any(c.missing > c.errors for c in after))
        and lacks
        and any(c.errors < c.samples for c in after)
    )


def design_of(evidence: Evidence, cell: Cell, level: float | None, deepest: int) -> Design:
    """`level` is what one test must reach, before any correction."""
    members = evidence.slices[cell.slice]
    pairs = evidence.now.pairs(cell.dimension, members).values()
    first = _depths(list(evidence.first.pairs(cell.dimension, members).values() or pairs))
    before, after = (
        deepest if redrawable else depth
        for depth, redrawable in zip(first, evidence.redrawable, strict=True)
    )
    noise = rerun_noise((then.values, now.values) for then, now in pairs)
    return Design(noise, first, (before, after), cell.max_drop or 0.0, level)


def noise_of(pairs: Sequence[Pair]) -> float:
    """The variance that reruns give a case's difference, with the samples that it has."""
    noise = rerun_noise((then.values, now.values) for then, now in pairs)
    return noise * sum(1 / depth for depth in _depths(pairs))


def with_power(cell: Cell, design: Design) -> Cell:
    drop, largest_drop = design.detectable_drop(cell.cases), cell.baseline or 0
    if cell.cause in ("underpowered", "churn"):
        cases = design.cases_to_prove(cell.max_drop or -(cell.delta or 0))
        cell = replace(cell, cases_to_tell=cases and max(cases, cell.cases + 1))
    return replace(
        cell,
        detectable_drop=drop if drop <= largest_drop else None,
        cases_needed=design.cases_needed(2 * cell.max_drop) if cell.max_drop else None,
        undefined=cell.undefined
        if drop <= largest_drop
        else _also(cell, "these samples are too few to prove any drop"),
    )


def _with_measured_figures(
    evidence: Evidence, cell: Cell, before: Sequence[CaseTally], after: Sequence[CaseTally]
) -> Cell:
    rise = evidence.settings.limit(cell.slice, DIMENSIONS[cell.dimension].rise_setting)
    # An answer that was not measured matters only on a side that a limit needs.
    shares: tuple[float, float] = (
        _missing_share(before, errors_only=rise is None),
        _missing_share(after, errors_only=rise is None and cell.wall is None),
    )
    lacks_baseline = rise is not None and cell.dimension not in evidence.now.baseline
    then, now = _usage(before), _usage(after)
    # A side that counts only its output would look thrifty beside one that counts both.
    is_partial = cell.dimension == "tokens" and _counted(then) != _counted(now)
    usual = evidence.usual_rises.get(cell.dimension) if rise is None else None
    is_unknown = lacks_baseline or (is_partial and before and usual is None)
    if usual is not None and DIMENSIONS[cell.dimension].needs_limit:
        shares = shares[0], max(shares[1], _share_no_longer_counted(evidence, cell))
    is_tested = usual is not None or (rise is not None and evidence.tested)
    return replace(
        cell,
        max_rise=usual or rise,
        has_usual_limit=usual is not None,
        missing_share=1.0 if is_unknown else max(shares),
        baseline_usage=then,
        candidate_usage=now,
        undefined=cell.undefined
        or (
            f"{cell.dimension} has no interval, rho or detectable drop"
            + ("" if is_tested else ", and is not tested")
        ),
    )


def _with_score_figures(
    evidence: Evidence, cell: Cell, dimension: str, pairs: Sequence[Pair]
) -> Cell:
    then, now = (np.array([pair[side].mean for pair in pairs]) for side in (0, 1))
    differences = (now - then).tolist()
    changes = [change for change in differences if is_change(change)]
    rho = spearman(then.round(9), now.round(9))  # equal means must tie, however they were summed
    least_rho = evidence.settings.limit(cell.slice, "min_spearman")
    cell = replace(
        cell,
        interval=paired_interval(differences),
        max_drop=evidence.settings.allowed_drop(cell.slice, dimension),
        max_unseen_drop=evidence.settings.allowed_unseen_drop(cell.slice, dimension),
        broken=sum(change < 0 for change in changes),
        fixed=sum(change > 0 for change in changes),
        spearman=rho,
        min_spearman=None if DIMENSIONS[dimension].flags_answers else least_rho,
        undefined=None if evidence.tested else "no test is made against rerun noise",
    )
    if rho is None:
        return replace(cell, undefined=_also(cell, "rho needs cases that differ, on both sides"))
    return cell


def _also(cell: Cell, reason: str) -> str:
    return f"{cell.undefined}; {reason}" if cell.undefined else reason


def _depths(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Harmonic means, since variance goes with one over the samples."""
    before, after = (len(pairs) / sum(1 / len(pair[n].values) for pair in pairs) for n in (0, 1))
    return before, after


def _usage(cases: Sequence[CaseTally]) -> Usage | None:
    found = mean_usage([case.usage for case in cases])
    return Usage(*found) if any(each is not None for each in found) else None


def _counted(usage: Usage | None) -> list[bool]:
    return [n is None for n in (usage.input_tokens, usage.output_tokens)] if usage else []


def _share_no_longer_counted(evidence: Evidence, cell: Cell) -> float:
    """A call that nothing has counted could be the very rise."""
    then, now = (
        side.get(cell.dimension, {}) for side in (evidence.now.baseline, evidence.now.candidate)
    )
    counted = (case for case in evidence.slices[cell.slice] if case in then and then[case].values)
    return _missing_share([now[case] for case in counted if case in now])


def _missing_share(cases: Sequence[CaseTally], *, errors_only: bool = False) -> float:
    """Each case weighs the same, as in the cell's value, however many repeats the others have."""
    lacking = (case for case in cases if case.errors or case.samples != len(case.values))
    shares = ((case.errors if errors_only else case.missing) / case.samples for case in lacking)
    return fsum(shares) / len(cases) if cases else 0.0
