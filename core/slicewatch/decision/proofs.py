"""The tests of a cell's change: against rerun noise, against churn, and against both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from slicewatch.decision import redraws
from slicewatch.decision.cells import is_suspect
from slicewatch.decision.churn import Allowance
from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.redraws import Schedule
from slicewatch.decision.tally import SIGNIFICANCE, even_values
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS
from slicewatch.model.release import Cell
from slicewatch.stats.churn import Churn
from slicewatch.stats.permutation import Tails, dearer_test, slower_test, within_case_test


@dataclass(frozen=True)
class Proof:
    """Adjusted p-values. Where there is none, no test is made, and a fall is taken as it is."""

    rerun: Tails | None = None
    #: Against rerun noise and churn together, and against churn alone.
    overall: Tails | None = None
    flips: Tails | None = None
    churn: Churn = Churn()  # noqa: RUF009 - frozen


def is_proven(tails: Tails | None) -> bool:
    return tails is None or tails.worse <= SIGNIFICANCE


def proofs_of(
    schedule: Schedule, cells: Sequence[Cell], allowances: Mapping[str, Allowance], family: int
) -> dict[int, Proof]:
    """By each cell's `id`. `family` also counts the others that share their level."""

    def adjusted(churn_of: Callable[[Cell], Churn]) -> Sequence[Tails | None]:
        # Nobody chose a usual limit, and a target that always answers alike can still be slow once.
        if not (evidence.tested or any(cell.has_usual_limit for cell in cells)):
            return [None] * len(cells)
        found = schedule.adjusted(cells, lambda look, c: tails_at(evidence, look, c, churn_of(c)))
        return [each.times(family / len(cells)) for each in found]

    evidence = schedule.evidence
    rerun = adjusted(lambda _: Churn())
    churns = {
        id(cell): _churn_so_far(cell, tails, allowances.get(cell.dimension))
        for cell, tails in zip(cells, rerun, strict=True)
    }
    with_churn = adjusted(lambda cell: churns[id(cell)]) if any(churns.values()) else rerun
    found = {}
    for cell, plain, both in zip(cells, rerun, with_churn, strict=True):
        if (flips := churns[id(cell)].flips(cell.cases)) is None:
            found[id(cell)] = Proof(plain, plain)
            continue
        alone = flips.tails((cell.delta or 0) * cell.cases).times(family)
        overall = alone if allowances[cell.dimension].includes_noise else both or alone
        if plain:
            overall = Tails(max(plain.worse, overall.worse), max(plain.better, overall.better))
        found[id(cell)] = Proof(plain, overall, alone, churns[id(cell)])
    return found


def tails_at(evidence: Evidence, look: Look, cell: Cell, churn: Churn) -> Tails:
    """One cell's p-values at one look, before they are adjusted for the number of tests."""
    pairs = look.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    if not pairs:
        return redraws.NO_EVIDENCE
    values = [(then.values, now.values) for then, now in pairs]
    if DIMENSIONS[cell.dimension].needs_limit:
        return dearer_test(values)
    if cell.dimension in MEASURED_DIMENSIONS:
        before, after = (even_values(pair[side] for pair in pairs) for side in (0, 1))
        return slower_test(list(zip(before, after, strict=True)))
    return within_case_test(values, churn.flips(len(pairs)))


def _churn_so_far(cell: Cell, rerun: Tails | None, allowance: Allowance | None) -> Churn:
    """Until it can be measured it counts as 0, except that a guess at it can put off a block."""
    if allowance is None:
        return Churn()
    would_block = is_proven(rerun) and is_suspect(cell)
    return allowance.of(cell) if would_block or not allowance.wanted else Churn()
