"""The exact within-case permutation test, and Holm's correction for many of them.

If baseline and candidate are the same system, each case's scores are dealt between the two sides
at random. The mean difference is a weighted sum of the candidate's totals, so its distribution is
the convolution of one small distribution a case. With one pass/fail sample a side this is
McNemar's exact test. Graded scores are first rounded to twentieths, which keeps the test exact.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

# Smaller tails are cut, which keeps arrays short and products clear of underflow.
_NEGLIGIBLE = 1e-150
SMALLEST_P = 1e-120
_FINEST_WEIGHT = 120
_STEPS = 20
_SLACK = 1e-6
#: Both sides' sorted scores, and how many cases have them.
_Kinds = frozenset[tuple[tuple[tuple[float, ...], tuple[float, ...]], int]]


@dataclass(frozen=True)
class Tails:
    """One-sided p-values."""

    worse: float
    better: float

    def times(self, factor: float) -> "Tails":
        return Tails(min(1.0, factor * self.worse), min(1.0, factor * self.better))


@dataclass(frozen=True)
class _Distribution:
    """`chances[i]` is the chance of the integer `start + i`."""

    start: int
    chances: NDArray[np.float64]

    def plus(self, other: "_Distribution", weight: int = 1) -> "_Distribution":
        """The distribution of this variable plus `weight` times an independent one."""
        if weight == 1:
            chances = np.convolve(self.chances, other.chances)
        else:
            chances = np.zeros(len(self.chances) + weight * (len(other.chances) - 1))
            for step, chance in enumerate(other.chances):
                chances[step * weight : step * weight + len(self.chances)] += chance * self.chances
        first, last = np.flatnonzero(chances > _NEGLIGIBLE)[[0, -1]]
        return _Distribution(
            self.start + weight * other.start + int(first), chances[first : last + 1]
        )

    def summed(self, copies: int) -> "_Distribution":
        if copies == 1:
            return self
        half = self.summed(copies // 2)
        return half.plus(half).plus(self) if copies % 2 else half.plus(half)


_ZERO = _Distribution(0, np.ones(1))


@dataclass(frozen=True)
class Flips:
    """Each of `cases` cases moves by `step` with this `chance`, up as often as down."""

    cases: int
    chance: float
    step: float

    def tails(self, total: float) -> Tails:
        """Tests the sum of the cases' differences against the flips alone."""
        return _Null(_ZERO, total / self.step, self.step).tails(self)


@dataclass(frozen=True)
class _Null:
    shuffled: _Distribution
    seen: float
    #: What 1 is worth here, in the sum of the cases' differences.
    unit: float

    def tails(self, flips: Flips | None) -> Tails:
        chances, position = self.shuffled.chances, self.seen - self.shuffled.start
        if flips is None:
            worse = chances[: max(0, int(position) + 1)].sum()
            better = chances[max(0, int(position)) :].sum()
        else:
            one = np.array([flips.chance / 2, 1 - flips.chance, flips.chance / 2])
            net = _Distribution(-1, one).summed(flips.cases)
            rest = position - (net.start + np.arange(len(net.chances))) * flips.step / self.unit
            under = np.clip(np.floor(rest + _SLACK) + 1, 0, len(chances)).astype(int)
            over = np.clip(np.ceil(rest - _SLACK), 0, len(chances)).astype(int)
            worse = net.chances @ np.append(0, chances.cumsum())[under]
            better = net.chances @ np.append(chances[::-1].cumsum()[::-1], 0)[over]
        return Tails(*(min(1.0, max(SMALLEST_P, float(tail))) for tail in (worse, better)))


def within_case_test(
    cases: Iterable[tuple[Sequence[float], Sequence[float]]], flips: Flips | None = None
) -> Tails:
    """Tests the mean, over cases, of candidate minus baseline. A case is both sides' scores.

    `flips` widen the null: they are added to each shuffle.
    """
    # No shuffle changes a case whose samples all agree.
    kinds = Counter(
        ((before[0],), (after[0],))  # most cases have one sample a side, and sorting is slow
        if len(before) == 1 == len(after)
        else (tuple(sorted(before)), tuple(sorted(after)))
        for before, after in cases
        if len({*before, *after}) > 1
    )
    return _tails(frozenset(kinds.items()), flips)


@lru_cache(maxsize=1024)  # a gate tests the same first look after each redraw
def _tails(kinds: _Kinds, flips: Flips | None) -> Tails:
    return _null(kinds).tails(flips)


def _null(kinds: _Kinds) -> _Null:
    rounded = (
        ([round(score * _STEPS) for score in before], [round(score * _STEPS) for score in after], n)
        for (before, after), n in kinds
    )
    varied = [case for case in rounded if len({*case[0], *case[1]}) > 1]
    unit = math.gcd(*{score for before, after, _ in varied for score in (*before, *after)})
    designs: Counter[tuple[int, int, tuple[int, ...]]] = Counter()
    seen: Counter[tuple[int, int]] = Counter()
    for before, after, copies in varied:
        pool = tuple(sorted(score // unit for score in (*before, *after)))
        designs[len(before), len(after), pool] += copies
        seen[len(before), len(after)] += copies * sum(after) // unit

    weights, weight_unit = _integer_weights(seen)
    by_weight: defaultdict[int, _Distribution] = defaultdict(lambda: _ZERO)
    for design, copies in sorted(designs.items()):
        weight = weights[design[:2]]
        by_weight[weight] = by_weight[weight].plus(_dealt(*design[1:]).summed(copies))
    null = _ZERO
    for weight, totals in sorted(by_weight.items()):
        null = null.plus(totals, weight)

    observed = sum(weights[sizes] * total for sizes, total in seen.items())
    return _Null(null, observed, weight_unit * (unit or _STEPS) / _STEPS)


def slower_test(cases: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Tails:
    """Tests latencies by who has more slow ones, slow being over the pooled median or p95.

    The median shows a general shift, and the p95 a longer tail. Shuffling moves neither, so each
    test is exact. The better of the two p-values is doubled.
    """
    pooled = [latency for case in cases for side in case for latency in side]
    tails = []
    for cut in np.percentile(pooled, [50, 95], method="higher").tolist():
        cut = max(cut, math.nextafter(min(pooled), math.inf))  # the quickest are never slow
        tails.append(
            within_case_test(
                ([float(ms < cut) for ms in before], [float(ms < cut) for ms in after])
                for before, after in cases
            )
        )
    return _better_of(tails)


def dearer_test(cases: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Tails:
    """Tests costs as shares of each case's highest, and as shares of the highest of all.

    The first shows many cases that rose, however unlike their costs, and the second a few that rose
    far. Shuffling moves no highest, so each test is exact.
    """
    own = [max(*before, *after) or 1.0 for before, after in cases]
    return _better_of(
        [
            within_case_test(
                ([1 - cost / top for cost in before], [1 - cost / top for cost in after])
                for (before, after), top in zip(cases, tops, strict=True)
            )
            for tops in (own, [max(map(max, chain(*cases))) or 1.0] * len(cases))
        ]
    )


def _better_of(tails: Sequence[Tails]) -> Tails:
    best = Tails(min(each.worse for each in tails), min(each.better for each in tails))
    return best.times(len(tails))


@lru_cache(maxsize=4096)
def _dealt(size: int, pool: tuple[int, ...]) -> _Distribution:
    """The total of `size` scores drawn from the pool. For passes and fails, a hypergeometric."""
    ways = np.zeros((size + 1, sum(pool) + 1))  # by how many are drawn, and their total
    ways[0, 0] = 1
    for score in pool:
        ways[1:, score:] += ways[:-1, : ways.shape[1] - score].copy()
    return _ZERO.plus(_Distribution(0, ways[size] / ways[size].sum()))


def _integer_weights(sizes: Iterable[tuple[int, int]]) -> tuple[dict[tuple[int, int], int], float]:
    """Moving one point to the candidate adds 1/m + 1/n to a case's difference. Also their unit.

    Where many different sample counts make these too fine, they are rounded. The test stays
    exact, as it is for any weights that are fixed before the shuffle.
    """
    exact = {(m, n): Fraction(m + n, m * n) for m, n in sizes}
    if not exact:
        return {}, 1.0
    step = Fraction(
        math.gcd(*(weight.numerator for weight in exact.values())),
        math.lcm(*(weight.denominator for weight in exact.values())),
    )
    step = max(step, max(exact.values()) / _FINEST_WEIGHT)
    return {pair: max(1, round(weight / step)) for pair, weight in exact.items()}, float(step)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted
