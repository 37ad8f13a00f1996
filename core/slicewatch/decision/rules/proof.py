"""Rule 2: how far each cell's change is proven, against rerun noise and against churn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.levels import SIGNIFICANCE
from slicewatch.decision.rules import v1
from slicewatch.decision.rules.churn import Allowance
from slicewatch.decision.rules.schedules import Schedule
from slicewatch.model.release import Cell
from slicewatch.stats.churn import Churn
from slicewatch.stats.permutation import Tails, within_case_test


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
) -> list[Proof]:
    """`cells` are all that have a test here. `family` also counts those of precision."""
    rerun = _adjusted(schedule, cells, v1.rerun_test, family)
    churns = {
        id(cell): _churn(cell, tails, allowances.get(cell.dimension))
        for cell, tails in zip(cells, rerun, strict=True)
    }
    if not any(churns.values()):
        return [Proof(tails, tails) for tails in rerun]

    def test(evidence: Evidence, look: Look, cell: Cell) -> Tails:
        return test_with(churns[id(cell)], evidence, look, cell)

    found = []
    for cell, plain, both in zip(
        cells, rerun, _adjusted(schedule, cells, test, family), strict=True
    ):
        churn = churns[id(cell)]
        if (flips := churn.flips(cell.cases)) is None:
            found.append(Proof(plain, plain))
            continue
        alone = flips.tails((cell.delta or 0) * cell.cases).times(family)
        overall = alone if allowances[cell.dimension].includes_noise else both
        found.append(Proof(plain, _weaker(plain, overall or alone), alone, churn))
    return found


def test_with(churn: Churn, evidence: Evidence, look: Look, cell: Cell) -> Tails:
    """Unadjusted."""
    pairs = look.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    if not (churn and pairs):
        return v1.rerun_test(evidence, look, cell)
    values = ((then.values, now.values) for then, now in pairs)
    return within_case_test(values, churn.flips(len(pairs)))


def _adjusted(
    schedule: Schedule, cells: Sequence[Cell], test: v1.Test, family: int
) -> Sequence[Tails | None]:
    if not schedule.evidence.tested:
        return [None] * len(cells)
    return [each.times(family / len(cells)) for each in schedule.proofs(cells, test)]


def _churn(cell: Cell, rerun: Tails | None, allowance: Allowance | None) -> Churn:
    """Until it can be measured it counts as 0, except that a guess at it can put off a block."""
    if allowance is None:
        return Churn()
    would_block = is_proven(rerun) and v1.moved_past_its_limit(cell)[0]
    return allowance.of(cell) if would_block or not allowance.wanted else Churn()


def _weaker(rerun: Tails | None, other: Tails) -> Tails:
    if rerun is None:
        return other
    return Tails(max(rerun.worse, other.worse), max(rerun.better, other.better))
