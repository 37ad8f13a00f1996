"""How much a change moves cases both ways, beyond what reruns do."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slicewatch.stats.permutation import Flips
from slicewatch.stats.power import sample_variance

_ROUNDING = 1e-9
#: Churn is at most this many times what went the rarer way, so a fall can't excuse itself.
_MOST_TIMES = 3


@dataclass(frozen=True)
class Move:
    """One case's change in its mean, and the variance that rerun noise alone gives that."""

    change: float
    noise: float

    @classmethod
    def between(cls, before: Sequence[float], after: Sequence[float]) -> "Move":
        change = math.fsum(after) / len(after) - math.fsum(before) / len(before)
        noise = sum(sample_variance(side) / len(side) for side in (before, after))
        return cls(round(change, 12), noise)


@dataclass(frozen=True)
class Churn:
    #: Of one case's true change. Where cases flip between pass and fail, the share that do.
    variance: float = 0.0
    #: The size of a flip.
    step: float = 1.0

    def __bool__(self) -> bool:
        return self.variance > _ROUNDING

    def flips(self, cases: int) -> Flips | None:
        return Flips(cases, min(1.0, self.variance / self.step**2), self.step) if self else None


@dataclass(frozen=True)
class Sums:
    """All that churn needs of some cases, so that a slice's can be taken from the suite's."""

    up: float
    down: float
    squares: float
    fourths: float

    @classmethod
    def of(cls, moves: Iterable[Move]) -> "Sums":
        listed = list(moves)
        return cls(
            math.fsum(each.change**2 - each.noise for each in listed if each.change > 0),
            math.fsum(each.change**2 - each.noise for each in listed if each.change < 0),
            math.fsum(each.change**2 for each in listed),
            math.fsum(each.change**4 for each in listed),
        )

    def without(self, part: "Sums") -> "Sums":
        return Sums(*(whole - vars(part)[name] for name, whole in vars(self).items()))

    def churn(self, cases: int, best_rise: float, *, graded: bool) -> Churn:
        """0 unless a case was fixed, which is to rise by half a flip.

        A graded flip has the size that gives the moves' own second and fourth moments. For moves
        of 0 and 1 that is 1.
        """
        if self.squares <= _ROUNDING or self.fourths <= 0:
            return Churn()
        step = math.sqrt(self.fourths / self.squares) if graded else 1.0
        if best_rise < step / 2 - _ROUNDING:
            return Churn()
        most = _MOST_TIMES * (max(0.0, min(self.up, self.down)) + step**2)
        return Churn(round(max(0.0, min(self.up + self.down, most)) / cases, 12), round(step, 9))
