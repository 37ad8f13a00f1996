"""The smallest drop that a cell would catch four times in five, by a normal approximation.

The drop is taken to be spread over all cases as extra failures, which is harder to catch than the
same drop in a few cases that break outright.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import mul
from statistics import NormalDist, fmean

_Z_POWER = NormalDist().inv_cdf(0.8)
_MOST_CASES = 1_000_000


@dataclass(frozen=True)
class Design:
    #: The variance between repeats of one case.
    noise: float
    #: Baseline and candidate samples a case, at the first look and at the test.
    first: tuple[float, float]
    final: tuple[float, float]
    max_drop: float
    #: The level that one cell's test must reach. None if no test is made.
    level: float | None
    #: The variance that the change adds to a case's difference, however often it is repeated.
    churn: float = 0.0

    def detectable_drop(self, cases: int) -> float:
        """Over 1 if not even a total collapse could be shown."""
        to_be_suspect = self._solve(self.max_drop, _Z_POWER, self.first, cases)
        return max(to_be_suspect, self._provable_drop(cases))

    def cases_needed(self, drop: float) -> int | None:
        return _fewest(lambda cases: self.detectable_drop(cases) <= drop)

    def cases_to_prove(self, drop: float) -> int | None:
        return _fewest(lambda cases: self._provable_drop(cases) <= drop)

    def _provable_drop(self, cases: int) -> float:
        if self.level is None:
            return 0.0
        z = NormalDist().inv_cdf(1 - self.level) + _Z_POWER
        continuity = 0.5 * sum(1 / depth for depth in self.final) / cases
        return self._solve(continuity, z, self.final, cases)

    def _solve(self, offset: float, z: float, depths: tuple[float, float], cases: int) -> float:
        """The d for which d = offset + z * sqrt(own + d * added): extra failures add variance."""
        own = (self.noise * sum(1 / depth for depth in depths) + self.churn) / cases
        added = 1 / (min(depths) * cases)
        half = z * z * added / 2
        return offset + half + math.sqrt(half * half + z * z * (own + offset * added))


def rerun_noise(cases: Iterable[tuple[Sequence[float], Sequence[float]]]) -> float:
    """The mean variance between repeats. Without repeats, the cases that rose stand in for it."""
    variances = []
    for before, after in cases:
        if freedom := len(before) + len(after) - 2:
            variances.append((_squares(before) + _squares(after)) / freedom)
        else:
            variances.append(max(0.0, after[0] - before[0]) ** 2)
    return fmean(variances)


def sample_variance(values: Sequence[float]) -> float:
    """0 of a single value."""
    return _squares(values) / (len(values) - 1) if len(values) > 1 else 0.0


def binomial_tail(at_least: int, trials: int, chance: float) -> float:
    """The chance of `at_least` events or more."""
    if at_least <= 0 or chance >= 1:
        return 1.0
    if chance <= 0:
        return 0.0
    ways = math.lgamma(trials + 1)
    return sum(
        math.exp(
            ways
            - math.lgamma(events + 1)
            - math.lgamma(trials - events + 1)
            + events * math.log(chance)
            + (trials - events) * math.log1p(-chance)
        )
        for events in range(at_least, trials + 1)
    )


def _squares(values: Sequence[float]) -> float:
    return max(0.0, sum(map(mul, values, values)) - sum(values) ** 2 / len(values))


def _fewest(suffice: Callable[[int], bool]) -> int | None:
    sizes = range(1, _MOST_CASES + 1)
    at = bisect_left(sizes, True, key=suffice)
    return sizes[at] if at < len(sizes) else None
