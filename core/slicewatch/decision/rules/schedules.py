"""Rule 2: when a cell is looked at, what each look must prove, and when its redraws end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from slicewatch.decision import walls
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.levels import MOST_MISSING, ROUNDING, SIGNIFICANCE
from slicewatch.decision.measures import tallies_of
from slicewatch.decision.rules import v1
from slicewatch.model.depth import AUTO_DEPTHS, FULL_DEPTH
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.release import Cell
from slicewatch.stats.permutation import Tails

#: From this many repeats on, a cell whose unadjusted p is over HOPELESS is not drawn further.
SETTLING_DEPTH, HOPELESS = 4, 0.1
_STRICTER_BEFORE_THE_END = 10
_SAMPLES_FOR_A_P95 = 100
_OUTAGE = 0.5


@dataclass(frozen=True)
class Schedule(ABC):
    evidence: Evidence
    depths: ClassVar[tuple[int, ...]]
    #: Whether a cell that falls just short of its limit at the first look is drawn further.
    keeps_near_misses: ClassVar[bool] = False

    @abstractmethod
    def proofs(self, cells: Sequence[Cell], test: v1.Test) -> list[Tails]:
        """Adjusted for the number of cells and of looks."""

    @abstractmethod
    def level(self, cells: int) -> float:
        """What one test must reach at the last look."""

    @abstractmethod
    def is_in_play(self, cell: Cell, *, proven: bool, hopeless: bool) -> bool:
        """Whether more repeats could change what is said of its fall."""

    def next_depth(self, reached: int) -> int | None:
        return next((depth for depth in self.depths if depth > reached), None)

    def redraw(self, cell: Cell, *, in_play: bool) -> dict[str, int]:
        """The depth to which its cases should be drawn next. Empty if it is settled."""
        depth = self.next_depth(v1.least_drawn(self.evidence, cell))
        if depth is None or not self._is_in_doubt(cell, in_play=in_play):
            return {}
        concerned = self.evidence.now.candidate[cell.dimension]
        return {case: depth for case in self.evidence.slices[cell.slice] if case in concerned}

    def _is_in_doubt(self, cell: Cell, *, in_play: bool) -> bool:
        if cell.missing_share > MOST_MISSING + ROUNDING or cell.cause == "untrusted":
            return False
        if cell.cause == "wall" and cell.wall is not None:
            _, after = tallies_of(self.evidence, cell.slice, cell.dimension)
            is_sure = walls.is_beyond_doubt(cell.dimension, after, cell.wall)
            return self.evidence.redrawable[1] and not is_sure
        return in_play or cell.cause == "rank"


class TwoLooks(Schedule):
    """A number under `repeats` is the first look, and a suspect gets a second at full depth."""

    #: Most false suspects clear at the first of these, which halves what redraws cost.
    depths = (8, FULL_DEPTH)

    def proofs(self, cells: Sequence[Cell], test: v1.Test) -> list[Tails]:
        return v1.proofs(self.evidence, cells, test)

    def level(self, cells: int) -> float:
        return SIGNIFICANCE / (self.evidence.looks * cells)

    def is_in_play(self, cell: Cell, *, proven: bool, hopeless: bool) -> bool:
        is_settled = proven or (cell.within_churn and hopeless)
        return _is_suspect(cell) and not is_settled and not v1.had_every_chance(self.evidence, cell)


class Doubling(Schedule):
    """`repeats: auto`: a cell's repeats double for as long as it lies near or past its limit."""

    depths = AUTO_DEPTHS
    keeps_near_misses = True

    def proofs(self, cells: Sequence[Cell], test: v1.Test) -> list[Tails]:
        found = []
        for cell in cells:
            is_last = v1.least_drawn(self.evidence, cell) >= self.depths[-1]
            factor = len(cells) * (1 if is_last else _STRICTER_BEFORE_THE_END)
            found.append(test(self.evidence, self.evidence.now, cell).times(factor))
        return found

    def level(self, cells: int) -> float:
        return SIGNIFICANCE / cells

    def is_in_play(self, cell: Cell, *, proven: bool, hopeless: bool) -> bool:
        reached = v1.least_drawn(self.evidence, cell)
        if reached >= self.depths[-1] or (reached >= SETTLING_DEPTH and (proven or hopeless)):
            return False
        if cell.max_drop is None or cell.delta is None:
            return _is_suspect(cell)
        margin = math.sqrt(cell.max_drop / (cell.cases * reached))
        return -cell.delta > cell.max_drop - margin + ROUNDING

    def _is_in_doubt(self, cell: Cell, *, in_play: bool) -> bool:
        return super()._is_in_doubt(cell, in_play=in_play) or self._is_too_thin(cell)

    def _is_too_thin(self, cell: Cell) -> bool:
        """One sample a case makes too much of one error, and too little of a slow tail."""
        reached = v1.least_drawn(self.evidence, cell)
        if reached >= SETTLING_DEPTH or cell.missing_share > _OUTAGE:
            return False
        has_limit = cell.max_rise is not None or cell.wall is not None
        if DIMENSIONS[cell.dimension].reduce == "p95" and has_limit:
            samples = len(self.evidence.slices[cell.slice]) * reached
            if samples < _SAMPLES_FOR_A_P95:
                return True
        return cell.cause in ("missing", "lost", "wall_at_risk", "unanswered")


def schedule_of(evidence: Evidence) -> Schedule:
    return Doubling(evidence) if evidence.auto and any(evidence.redrawable) else TwoLooks(evidence)


def _is_suspect(cell: Cell) -> bool:
    return v1.moved_past_its_limit(cell)[0]
