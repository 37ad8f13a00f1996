"""Rule 1: did these very cases get worse, beyond rerun noise?

It is frozen. Old releases are verified by it, and rule 2 starts from its cells.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from slicewatch.decision import smoke, walls
from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.levels import MOST_MISSING, ROUNDING, SIGNIFICANCE
from slicewatch.decision.measures import design_of, measure, tallies_of, with_power
from slicewatch.decision.outcome import Outcome
from slicewatch.decision.tally import even_values
from slicewatch.model.case import ALL
from slicewatch.model.depth import FULL_DEPTH
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS
from slicewatch.model.release import Cause, Cell, CellStatus, Verdict
from slicewatch.model.verdict import Layer
from slicewatch.stats.holm import holm
from slicewatch.stats.permutation import Tails, dearer_test, slower_test, within_case_test

NUMBER = 1
Test = Callable[[Evidence, Look, Cell], Tails]
_NO_EVIDENCE = Tails(1.0, 1.0)


def decide(evidence: Evidence, layer: Layer) -> Outcome:
    cells, failed_smoke = cells_of_layer(evidence, layer, judge_cells)
    failing_new = failing_new_cases(evidence)
    return Outcome(verdict_on(cells, failing_new), cells, failing_new, failed_smoke)


def cells_of_layer(
    evidence: Evidence, layer: Layer, judge: Callable[[Evidence], list[Cell]]
) -> tuple[list[Cell], bool]:
    """Also whether smoke failed."""
    if layer != "smoke":
        return judge(evidence), False
    totals = judge(smoke.narrowed(evidence))
    if not smoke.has_failed(evidence, totals):
        return totals, False
    # It has failed already, and the slices show where.
    return [*totals, *(cell for cell in judge(evidence) if cell.slice != ALL)], True


def judge_cells(evidence: Evidence) -> list[Cell]:
    cells = measured_cells(evidence)
    tested = [cell for cell in cells if evidence.tested and has_test(cell)]
    found = proofs(evidence, tested, rerun_test)
    by_cell = dict(zip(map(id, tested), found, strict=True))
    level = SIGNIFICANCE / (evidence.looks * len(tested)) if tested else None
    judged = []
    for cell in cells:
        proof = by_cell.get(id(cell))
        awaits = moved_past_its_limit(cell)[0] and not had_every_chance(evidence, cell)
        status, cause = status_of(evidence, cell, proof, awaits_proof=awaits)
        decided = replace(cell, status=status, cause=cause, p_value=proof.worse if proof else None)
        if cell.max_drop is not None:
            decided = with_power(decided, design_of(evidence, cell, level, FULL_DEPTH), 1)
        judged.append(decided)
    return judged


def measured_cells(evidence: Evidence) -> list[Cell]:
    return [
        cell
        for name in evidence.slices
        for dimension in evidence.now.candidate
        if (cell := measure(evidence, name, dimension))
    ]


def verdict_on(cells: Sequence[Cell], failing_new_cases: Sequence[str]) -> Verdict:
    statuses = {cell.status for cell in cells}
    if "regressed" in statuses or failing_new_cases:
        return "block"
    if "inconclusive" in statuses or not any(cell.cases for cell in cells):
        return "hold"
    return "pass"


def failing_new_cases(evidence: Evidence) -> list[str]:
    return [case for case in sorted(evidence.must_pass) if _mostly_fails(evidence, case)]


def _mostly_fails(evidence: Evidence, case: str) -> bool:
    scored = (
        by_case.get(case)
        for name, by_case in evidence.now.candidate.items()
        if name in evidence.scored and case not in evidence.untrusted.get(name, ())
    )
    return any(each and each.values and each.mean < 0.5 for each in scored)


def has_test(cell: Cell) -> bool:
    return cell.cases > 0 and (cell.max_drop is not None or cell.max_rise is not None)


def proofs(evidence: Evidence, cells: Sequence[Cell], test: Test) -> list[Tails]:
    """Adjusted for the number of cells and of looks.

    A cell is tested at the first look and at full depth, never between. Both sample sizes are
    fixed beforehand, so choosing whom to redraw can't raise the rate of false alarms.
    """
    looks = [[test(evidence, evidence.first, cell) for cell in cells]]
    if evidence.looks == 2:
        looks.append(
            [
                test(evidence, evidence.now, cell) if _is_redrawn(evidence, cell) else _NO_EVIDENCE
                for cell in cells
            ]
        )
    worse = zip(*(holm([tails.worse for tails in look]) for look in looks), strict=True)
    better = zip(*(holm([tails.better for tails in look]) for look in looks), strict=True)
    return [
        Tails(*(min(1.0, len(looks) * min(tail)) for tail in tails))
        for tails in zip(worse, better, strict=True)
    ]


def rerun_test(evidence: Evidence, look: Look, cell: Cell) -> Tails:
    pairs = look.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    if not pairs:
        return _NO_EVIDENCE
    if DIMENSIONS[cell.dimension].needs_limit:
        return dearer_test([(then.values, now.values) for then, now in pairs])
    if cell.dimension in MEASURED_DIMENSIONS:
        before, after = (even_values(pair[side] for pair in pairs) for side in (0, 1))
        return slower_test(list(zip(before, after, strict=True)))
    return within_case_test((then.values, now.values) for then, now in pairs)


def least_drawn(evidence: Evidence, cell: Cell) -> int:
    """Among the sides that can be redrawn."""
    concerned = evidence.now.candidate[cell.dimension]
    inside = evidence.slices[cell.slice] if any(evidence.redrawable) else ()
    members = [case for case in inside if case in concerned]
    looks = (evidence.now.baseline.get(cell.dimension, {}), concerned)
    return min(
        (
            by_case[case].planned
            for by_case, redrawable in zip(looks, evidence.redrawable, strict=True)
            for case in members
            if redrawable and case in by_case
        ),
        default=FULL_DEPTH,
    )


def _is_redrawn(evidence: Evidence, cell: Cell) -> bool:
    return least_drawn(evidence, cell) >= FULL_DEPTH


def had_every_chance(evidence: Evidence, cell: Cell) -> bool:
    """A baseline with one sample a case may just have been lucky, and no redraw can tell."""
    pairs = evidence.now.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    deep = all(before.drawn > 1 and after.drawn >= FULL_DEPTH for before, after in pairs)
    return deep and _is_redrawn(evidence, cell)


def status_of(
    evidence: Evidence, cell: Cell, proof: Tails | None, *, awaits_proof: bool
) -> tuple[CellStatus, Cause | None]:
    if not evidence.untrusted.get(cell.dimension, set()).isdisjoint(evidence.slices[cell.slice]):
        return "inconclusive", "untrusted"
    suspect, gained = moved_past_its_limit(cell)
    if suspect and (proof is None or proof.worse <= SIGNIFICANCE):
        return "regressed", "rise" if cell.dimension in MEASURED_DIMENSIONS else "drop"
    if walls.breaches(cell.dimension, cell.against_wall, cell.wall):
        return "regressed", "wall"
    if _is_reordered(cell):
        return "regressed", "rank"
    if cell.missing_share > MOST_MISSING + ROUNDING:
        return "inconclusive", "missing"
    if awaits_proof:
        return "inconclusive", "unproven"
    if gap := _gap(evidence, cell):
        return "inconclusive", gap
    if suspect:
        return "ok", "underpowered"
    if gained and (proof is None or proof.better <= SIGNIFICANCE):
        return "improved", "gain"
    return "ok", None


def moved_past_its_limit(cell: Cell) -> tuple[bool, bool]:
    """For the worse, and for the better."""
    if cell.baseline is None or cell.candidate is None:
        return False, False
    if cell.max_rise is not None:
        factor = 1 + cell.max_rise + ROUNDING
        return cell.candidate > cell.baseline * factor, cell.baseline > cell.candidate * factor
    if cell.max_drop is None:
        return False, False
    loss, allowed = cell.baseline - cell.candidate, cell.max_drop + ROUNDING
    return loss > allowed, -loss > allowed


def _is_reordered(cell: Cell) -> bool:
    if cell.spearman is None or cell.min_spearman is None:
        return False
    return cell.spearman < cell.min_spearman - ROUNDING


def _gap(evidence: Evidence, cell: Cell) -> Cause | None:
    """Why a cell can't be ok, whatever its values are."""
    _, after = tallies_of(evidence, cell.slice, cell.dimension)
    if cell.wall is not None and walls.could_breach(cell.dimension, after, cell.wall):
        return "wall_at_risk"
    if cell.dimension in MEASURED_DIMENSIONS:
        return None
    members, tallies = evidence.slices[cell.slice], evidence.now.candidate[cell.dimension]
    if any(
        case in evidence.must_pass and case in tallies and not tallies[case].values
        for case in members
    ):
        return "unanswered"
    return "reworded" if not cell.cases and not evidence.reworded.isdisjoint(members) else None
