"""What stops a release with no test of a fall: walls, protected cases and blind scorers."""

from collections.abc import Sequence
from statistics import fmean

from slicewatch.decision.cells import tallies_of
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.tally import ROUNDING, SIGNIFICANCE, CaseTally, cell_value, even_values
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.release import Cell, ProtectedCase, ProtectedState, Silence
from slicewatch.model.run import FULL_DEPTH, RunCell
from slicewatch.stats.estimates import p95
from slicewatch.stats.permutation import within_case_test
from slicewatch.stats.power import binomial_tail

_BEYOND_DOUBT = 0.001
_SHARE_OVER_P95 = 0.05
_MOST_MORE_EMPTY = 0.05
_ENOUGH_TO_SPARE_ONE = 10
#: A wide limit is a choice, and no sign that the scorer sees nothing.
_MOST_THAT_IS_NOTHING = 0.05


def breaches(dimension: str, value: float | None, wall: float | None) -> bool:
    if value is None or wall is None:
        return False
    return value > wall + ROUNDING if dimension in MEASURED_DIMENSIONS else value < wall - ROUNDING


def breaches_its_wall(cell: Cell) -> bool:
    return breaches(cell.dimension, cell.against_wall, cell.wall)


def breached_walls(cells: Sequence[RunCell], settings: GateSettings) -> list[RunCell]:
    return [
        cell
        for cell in cells
        if breaches(cell.dimension, cell.value, settings.wall(cell.slice, cell.dimension))
    ]


def risks_its_wall(evidence: Evidence, cell: Cell) -> bool:
    """Whether the wall would fall if every missing sample had been as bad as can be."""
    if cell.wall is None:
        return False
    dimension, endless = cell.dimension, 1e18
    _, cases = tallies_of(evidence, cell.slice, dimension)
    if DIMENSIONS[dimension].reduce == "p95":
        depth = min(case.planned for case in cases) or 1
        worst = p95(
            [ms for case in cases for ms in _at_worst(case, endless, min(depth, case.samples))]
        )
    elif dimension in MEASURED_DIMENSIONS:
        worst = endless if any(case.missing for case in cases) else cell_value(dimension, cases)
    else:
        worst = sum(sum(case.values) / case.samples for case in cases) / len(cases)
    return breaches(dimension, worst, cell.wall)


def is_beyond_doubt(dimension: str, cases: Sequence[CaseTally], wall: float) -> bool:
    """Whether a redraw would be wasted: it can't undo the breach, or luck can't explain it."""
    if DIMENSIONS[dimension].reduce == "p95":
        allowed = _SHARE_OVER_P95
        bad = [[ms > wall for ms in values] for values in even_values(cases) if values]
    elif dimension in MEASURED_DIMENSIONS:
        return False
    else:
        allowed = 1 - wall
        bad = [[not safe for safe in case.values] for case in cases if case.values]
    at_best = sum(sum(each) / max(FULL_DEPTH, len(each)) for each in bad) / len(bad)
    trials = len(bad) * min(map(len, bad))
    events = int(trials * sum(sum(each) / len(each) for each in bad) / len(bad) + ROUNDING)
    return at_best > allowed + ROUNDING or binomial_tail(events, trials, allowed) <= _BEYOND_DOUBT


def _at_worst(case: CaseTally, endless: float, depth: int) -> list[float]:
    missing = round(case.missing * depth / case.samples)
    return [*case.values[: depth - missing], *[endless] * missing]


def is_reordered(cell: Cell) -> bool:
    if cell.spearman is None or cell.min_spearman is None:
        return False
    return cell.spearman < cell.min_spearman - ROUNDING


def failing_new_cases(evidence: Evidence) -> list[str]:
    """The new protected cases that mostly fail, by a scorer that may decide."""

    def mostly_fails(case: str, dimension: str) -> bool:
        tally = evidence.now.candidate.get(dimension, {}).get(case)
        is_trusted = case not in evidence.untrusted.get(dimension, ())
        return bool(is_trusted and tally and tally.values and tally.mean < 0.5)

    cases = sorted(evidence.must_pass)
    return [case for case in cases if any(mostly_fails(case, name) for name in evidence.scored)]


def lacks_a_new_case(evidence: Evidence, cell: Cell) -> bool:
    """Whether a new protected case of the cell has no score, and so is not shown to pass."""
    if cell.dimension in MEASURED_DIMENSIONS or not evidence.must_pass:
        return False
    tallies = evidence.now.candidate.get(cell.dimension, {})
    return any(
        case in evidence.must_pass and case in tallies and not tallies[case].values
        for case in evidence.slices[cell.slice]
    )


def stopping_cases(evidence: Evidence, deepest: int) -> list[ProtectedCase]:
    """A protected case is gated by itself. `deepest` is the repeats of a full redraw."""
    return [
        found
        for case in sorted(() if evidence.other_user else evidence.protected)
        for dimension in evidence.scored
        if case not in evidence.untrusted.get(dimension, ())
        and (found := _stop(evidence, case, dimension, deepest))
    ]


def _stop(evidence: Evidence, case: str, dimension: str, deepest: int) -> ProtectedCase | None:
    look = evidence.now
    before = look.baseline.get(dimension, {}).get(case, CaseTally())
    after = look.candidate.get(dimension, {}).get(case, CaseTally())
    then, now = _pass_share(before), _pass_share(after)
    passed_before = then is not None and then > 0.5
    # Repeats without a context count only where the baseline mostly passed all of its own.
    due = look.drawn[case][0] if 2 * before.passed > before.drawn else after.samples
    if passed_before:
        could_fail = 2 * after.passed < due
    else:
        could_fail = (
            case in evidence.must_pass and after.missing > 0 and 2 * sum(after.values) < due
        )
    awaits_redraw = evidence.redrawable[1] and look.drawn[case][1] < deepest
    has_fallen = passed_before and now is not None and now < (then or 0) - ROUNDING
    state: ProtectedState
    if passed_before and now is not None and now < 0.5:
        state = "unconfirmed" if awaits_redraw else "broken"
    elif (due and now is None) or could_fail:
        state = "unanswered"
    elif now is not None and now < 0.5 and 2 * (before.passed + before.missing) > before.samples:
        state = "uncompared"  # the scores that the baseline lacks may have been passes
    elif has_fallen and not awaits_redraw and _is_proven_fall(evidence, dimension, before, after):
        state = "broken"
    elif has_fallen and (
        awaits_redraw or (evidence.tested and then == 1 and after.drawn < deepest)
    ):
        state = "unconfirmed"
    else:
        return None
    return ProtectedCase(case=case, dimension=dimension, state=state, baseline=then, candidate=now)


def _is_proven_fall(evidence: Evidence, dimension: str, *sides: CaseTally) -> bool:
    """The level is shared among the protected cases that ever fail, as only they can alarm."""
    then, now = ([1.0] * each.passed + [0.0] * (len(each.values) - each.passed) for each in sides)
    look = evidence.now
    failing = {
        case
        for side in (look.baseline, look.candidate)
        for case in evidence.protected
        if (tally := side.get(dimension, {}).get(case)) and tally.passed < len(tally.values)
    }
    return within_case_test([(then, now)]).worse * len(failing) <= SIGNIFICANCE


def _pass_share(tally: CaseTally) -> float | None:
    return tally.passed / len(tally.values) if tally.values else None


def blind_dimensions(evidence: Evidence) -> set[str]:
    """Those in which the baseline has too little to lose for any fall to pass its limit.

    Neither one lucky case counts for that, nor a check that an empty answer would pass.
    """
    found = set()
    for dimension in (each for each in evidence.scored if each in evidence.now.baseline):
        by_case = evidence.now.baseline[dimension]
        weak = evidence.undemanding if dimension == "task" else ()
        cases = [tally for case, tally in by_case.items() if case not in weak] or [
            *by_case.values()
        ]
        merits = sorted(each.mean if _has_merit(each) else 0.0 for each in cases)
        if len(merits) >= _ENOUGH_TO_SPARE_ONE:
            merits.pop()
        least = min(evidence.settings.allowed_drop(ALL, dimension), _MOST_THAT_IS_NOTHING)
        if fmean(merits or [0]) <= least + ROUNDING:
            found.add(dimension)
    return found


def silences(evidence: Evidence) -> list[Silence]:
    """Where answers turned empty unseen. In one slice of many, that must be beyond noise."""
    found = []
    for name, members in evidence.slices.items() if evidence.empty else ():
        if cases := [evidence.empty[case] for case in members if case in evidence.empty]:
            then, now = (fmean(fmean(case[side]) for case in cases) for side in (0, 1))
            if now - then > _MOST_MORE_EMPTY + ROUNDING and (
                name == ALL
                or not evidence.tested
                or within_case_test(cases).better * len(evidence.slices) <= SIGNIFICANCE
            ):
                found.append(Silence(name, then, now))
    return found


def _has_merit(case: CaseTally) -> bool:
    """It passes as often as not, or a graded judge gives it part of the score."""
    is_graded = sum(case.values) != case.passed
    return bool(case.values) and (is_graded or 2 * case.passed >= len(case.values))
