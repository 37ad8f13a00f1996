"""When a cell is looked at, what each look must prove, and when its redraws end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from slicewatch.decision import guards
from slicewatch.decision.cells import is_suspect, lacks_too_much, tallies_of
from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.tally import ROUNDING, SIGNIFICANCE
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, PRECISION
from slicewatch.model.release import Cell
from slicewatch.model.run import AUTO_DEPTHS, FULL_DEPTH
from slicewatch.stats.permutation import Tails, holm

#: From this many repeats on, a cell whose unadjusted p is over HOPELESS is not drawn further.
SETTLING_DEPTH, HOPELESS = 4, 0.1
_STRICTER_BEFORE_THE_END = 10
_SAMPLES_FOR_A_P95 = 100
_OUTAGE = 0.5
NO_EVIDENCE = Tails(1.0, 1.0)

#: The repeats to which cases should be drawn next. Empty if nothing is in doubt.
Depths = Mapping[str, int]
Test = Callable[[Look, Cell], Tails]


@dataclass(frozen=True)
class Schedule(ABC):
    evidence: Evidence
    depths: ClassVar[tuple[int, ...]]
    #: Whether a cell that falls just short of its limit at the first look is drawn further.
    keeps_near_misses: ClassVar[bool] = False

    @abstractmethod
    def adjusted(self, cells: Sequence[Cell], test: Test) -> list[Tails]:
        """Each cell's p-values, adjusted for the number of cells and of looks."""

    @abstractmethod
    def level(self, cells: int) -> float:
        """What one test must reach at the last look."""

    @abstractmethod
    def is_in_play(self, cell: Cell, *, proven: bool, hopeless: bool) -> bool:
        """Whether more repeats could change what is said of its fall."""

    def next_depth(self, reached: int) -> int | None:
        return next((depth for depth in self.depths if depth > reached), None)

    def redraw(self, cell: Cell, *, in_play: bool, for_churn: Depths | None = None) -> Depths:
        """`for_churn` is the draw that measures churn, if the cell's fall waits for that."""
        depth, own = self.next_depth(least_drawn(self.evidence, cell)), {}
        if depth and self._is_in_doubt(cell, in_play=in_play):
            concerned = self.evidence.now.candidate[cell.dimension]
            own = {case: depth for case in self.evidence.slices[cell.slice] if case in concerned}
        # Its own redraws come first only while they are cheaper, and may clear it.
        is_cheaper = own and max(own.values()) <= SETTLING_DEPTH
        waits = cell.cause in ("drop", "unproven") and not is_cheaper
        return for_churn if for_churn and waits else own

    def redraw_of_classes(self) -> Depths:
        """Any case may be taken for a class. Redrawing only those that were would thin them out."""
        evidence = self.evidence
        depth = self.next_depth(_least_drawn(evidence, ALL, str(evidence.label_dimension)))
        return dict.fromkeys(evidence.classes, depth) if depth else {}

    def _is_in_doubt(self, cell: Cell, *, in_play: bool) -> bool:
        if lacks_too_much(cell) or cell.cause == "untrusted":
            return False
        if cell.cause == "wall" and cell.wall is not None:
            _, after = tallies_of(self.evidence, cell.slice, cell.dimension)
            is_sure = guards.is_beyond_doubt(cell.dimension, after, cell.wall)
            return self.evidence.redrawable[1] and not is_sure
        return in_play or cell.cause == "rank"


class TwoLooks(Schedule):
    """A number under `repeats` is the first look, and a suspect gets a second at full depth."""

    #: Most false suspects clear at the first of these, which halves what redraws cost.
    depths = (8, FULL_DEPTH)

    def adjusted(self, cells: Sequence[Cell], test: Test) -> list[Tails]:
        """A cell is tested at the first look and at full depth, never between.

        Both sizes are fixed beforehand, so choosing whom to redraw can't raise false alarms.
        """
        evidence = self.evidence
        looks = [[test(evidence.first, cell) for cell in cells]]
        if evidence.looks == 2:
            looks.append(
                [test(evidence.now, c) if _is_redrawn(evidence, c) else NO_EVIDENCE for c in cells]
            )
        worse = zip(*(holm([tails.worse for tails in look]) for look in looks), strict=True)
        better = zip(*(holm([tails.better for tails in look]) for look in looks), strict=True)
        return [
            Tails(*(min(1.0, len(looks) * min(tail)) for tail in tails))
            for tails in zip(worse, better, strict=True)
        ]

    def level(self, cells: int) -> float:
        return SIGNIFICANCE / (self.evidence.looks * cells)

    def is_in_play(self, cell: Cell, *, proven: bool, hopeless: bool) -> bool:
        is_settled = proven or (cell.within_churn and hopeless)
        return is_suspect(cell) and not is_settled and not had_every_chance(self.evidence, cell)


class Doubling(Schedule):
    """`repeats: auto`: a cell's repeats double for as long as it lies near or past its limit."""

    depths = AUTO_DEPTHS
    keeps_near_misses = True

    def adjusted(self, cells: Sequence[Cell], test: Test) -> list[Tails]:
        found = []
        for cell in cells:
            is_last = least_drawn(self.evidence, cell) >= self.depths[-1]
            factor = len(cells) * (1 if is_last else _STRICTER_BEFORE_THE_END)
            found.append(test(self.evidence.now, cell).times(factor))
        return found

    def level(self, cells: int) -> float:
        return SIGNIFICANCE / cells

    def is_in_play(self, cell: Cell, *, proven: bool, hopeless: bool) -> bool:
        reached = least_drawn(self.evidence, cell)
        if reached >= self.depths[-1] or (reached >= SETTLING_DEPTH and (proven or hopeless)):
            return False
        if cell.max_drop is None or cell.delta is None:
            return is_suspect(cell)
        margin = math.sqrt(cell.max_drop / (cell.cases * reached))
        return -cell.delta > cell.max_drop - margin + ROUNDING

    def _is_in_doubt(self, cell: Cell, *, in_play: bool) -> bool:
        return super()._is_in_doubt(cell, in_play=in_play) or self._is_too_thin(cell)

    def _is_too_thin(self, cell: Cell) -> bool:
        """One sample a case makes too much of one error, and too little of a slow tail."""
        reached = least_drawn(self.evidence, cell)
        if reached >= SETTLING_DEPTH or cell.missing_share > _OUTAGE:
            return False
        has_limit = (
            cell.max_rise is not None and not cell.has_usual_limit
        ) or cell.wall is not None
        if DIMENSIONS[cell.dimension].reduce == "p95" and has_limit:
            samples = len(self.evidence.slices[cell.slice]) * reached
            if samples < _SAMPLES_FOR_A_P95:
                return True
        return cell.cause in ("missing", "lost", "wall_at_risk", "unanswered")


def schedule_of(evidence: Evidence) -> Schedule:
    return Doubling(evidence) if evidence.auto and any(evidence.redrawable) else TwoLooks(evidence)


def with_lost_answers(worst: Evidence, own: Callable[[Cell], Depths], cell: Cell) -> Depths:
    """Cases that were lost whole are asked again only while the cell could bear their loss."""
    if cell.cause != "lost" or cell.dimension == PRECISION:
        return own(cell)
    allowed = (cell.max_drop or 0) * (cell.cases + cell.lost)
    return schedule_of(worst).redraw(cell, in_play=cell.lost <= allowed + ROUNDING) or own(cell)


def of_protected_cases(evidence: Evidence) -> Depths:
    """A case without any answer has had its retries."""
    if not evidence.redrawable[1]:
        return {}
    schedule, drawn = schedule_of(evidence), evidence.now.drawn
    # One sample would let a case that mostly fails pass too often.
    shallow = evidence.protected if evidence.auto else ()
    return {case: SETTLING_DEPTH for case in shallow if drawn[case][1] < SETTLING_DEPTH} | {
        each.case: max(depth, SETTLING_DEPTH)
        for each in guards.stopping_cases(evidence, schedule.depths[-1])
        if each.candidate is not None and (depth := schedule.next_depth(drawn[each.case][1]))
    }


def had_every_chance(evidence: Evidence, cell: Cell) -> bool:
    """A baseline with one sample a case may just have been lucky, and no redraw can tell."""
    pairs = evidence.now.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    deep = all(before.drawn > 1 and after.drawn >= FULL_DEPTH for before, after in pairs)
    return deep and _is_redrawn(evidence, cell)


def least_drawn(evidence: Evidence, cell: Cell) -> int:
    """The fewest repeats of any of its cases, among the sides that can be redrawn."""
    return _least_drawn(evidence, cell.slice, cell.dimension)


def _least_drawn(evidence: Evidence, name: str, dimension: str) -> int:
    concerned = evidence.now.candidate[dimension]
    inside = evidence.slices[name] if any(evidence.redrawable) else ()
    members = [case for case in inside if case in concerned]
    looks = (evidence.now.baseline.get(dimension, {}), concerned)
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
