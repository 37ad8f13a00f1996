"""The churn that each cell is allowed, measured on the rest of the suite."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from slicewatch.decision.cells import noise_of
from slicewatch.decision.evidence import Evidence, Pair
from slicewatch.decision.tally import ROUNDING
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.release import Cell
from slicewatch.stats.churn import Churn, Move, Sums

#: With fewer repeats, rerun noise is too badly known to be taken out.
REPEATS = 4
_FEWEST_OUTSIDE = 100
#: In standard errors.
_PLAINLY = 3


@dataclass(frozen=True)
class Allowance:
    """Of one dimension."""

    evidence: Evidence
    dimension: str

    def of(self, cell: Cell) -> Churn:
        if not self._rises:
            return Churn()
        outside = len(self._pairs) - cell.cases
        inside = set(self.evidence.slices[cell.slice]) if outside >= _FEWEST_OUTSIDE else set()
        sums = self._sums.without(Sums.of(self._moves[c] for c in inside if c in self._moves))
        best = next((rise for rise, case in self._rises if case not in inside), 0.0)
        return sums.churn(outside if inside else len(self._pairs), best, graded=self._is_graded)

    def as_far_as_known(self, cell: Cell) -> Churn:
        """For a bound. Until it is measured, only what is plainly beyond rerun noise counts."""
        churn = self.of(cell)
        if not self.wanted:
            return churn
        beyond_noise = math.fsum(self._excesses) / len(self._pairs) if self.has_changed else 0.0
        return replace(churn, variance=min(churn.variance, beyond_noise))

    @cached_property
    def has_changed(self) -> bool:
        """Whether cases moved further than a rerun would move them, or that can't be told."""
        if self.includes_noise:
            return bool(self._moves)
        return math.fsum(self._excesses) > _PLAINLY * math.hypot(*self._excesses)

    @cached_property
    def _excesses(self) -> list[float]:
        """Each case's squared change, less what its own repeats make of it in a rerun."""
        return [
            (now.mean - then.mean) ** 2 - noise_of([(then, now)])
            for then, now in self._pairs.values()
            if len({*then.values, *now.values}) > 1 and len(then.values) + len(now.values) > 2
        ]

    @cached_property
    def overall(self) -> Churn:
        if not self._rises:
            return Churn()
        return self._sums.churn(len(self._pairs), self._rises[0][0], graded=self._is_graded)

    @cached_property
    def includes_noise(self) -> bool:
        """With one sample a case, churn and rerun noise can't be told apart."""
        return not self.evidence.tested or any(
            2 * sum(pair[side].drawn == 1 for pair in self._pairs.values()) > len(self._pairs)
            for side, redrawable in enumerate(self.evidence.redrawable)
            if not redrawable
        )

    @cached_property
    def wanted(self) -> dict[str, int]:
        """The draw that it takes to measure it. Empty if it is known, or sure to be 0."""
        best_to_fix = 1 - ROUNDING if self._is_graded else 0.5 + ROUNDING
        if self.includes_noise or all(then.mean > best_to_fix for then, _ in self._pairs.values()):
            return {}
        sides = [at for at, redrawable in enumerate(self.evidence.redrawable) if redrawable]
        return {
            case: REPEATS
            for case, pair in self._pairs.items()
            if any(pair[side].planned < REPEATS for side in sides)
        }

    @cached_property
    def _pairs(self) -> Mapping[str, Pair]:
        look = self.evidence.now
        counted = set(self.evidence.slices.get(ALL, ()))
        cases = [case for case in look.candidate.get(self.dimension, {}) if case in counted]
        return look.pairs(self.dimension, cases)

    @cached_property
    def _moves(self) -> dict[str, Move]:
        return {
            case: Move.between(then.values, now.values)
            for case, (then, now) in self._pairs.items()
            if then.mean != now.mean
        }

    @cached_property
    def _sums(self) -> Sums:
        return Sums.of(self._moves.values())

    @cached_property
    def _rises(self) -> list[tuple[float, str]]:
        rises = ((move.change, case) for case, move in self._moves.items() if move.change > 0)
        return sorted(rises, reverse=True)

    @cached_property
    def _is_graded(self) -> bool:
        return any(set(side.values) - {0.0, 1.0} for pair in self._pairs.values() for side in pair)


def allowances(evidence: Evidence) -> dict[str, Allowance]:
    """Safety and what is measured get none, and a plain threshold stays plain."""
    return {
        name: Allowance(evidence, name)
        for name in evidence.scored
        if evidence.settings.rule == "test" and not DIMENSIONS[name].flags_answers
    }
