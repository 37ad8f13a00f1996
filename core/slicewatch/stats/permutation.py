"""The exact within-case permutation test for pass/fail samples.

If baseline and candidate are the same system, each case's passes are dealt between the two
sides at random, so the candidate's count is hypergeometric. The mean difference is a weighted
sum of these counts, and its distribution is their convolution. With one sample a side this is
McNemar's exact test.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Smaller tails are cut, which keeps arrays short and products clear of underflow.
_NEGLIGIBLE = 1e-150
SMALLEST_P = 1e-120
_FINEST_WEIGHT = 120


class CaseCounts(NamedTuple):
    baseline_passes: int
    baseline_samples: int
    candidate_passes: int
    candidate_samples: int


@dataclass(frozen=True)
class Tails:
    """One-sided p-values."""

    worse: float
    better: float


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


def within_case_test(cases: Iterable[CaseCounts]) -> Tails:
    """Tests the mean, over cases, of the candidate's pass rate minus the baseline's."""
    designs: Counter[tuple[int, int, int]] = Counter()
    seen: Counter[tuple[int, int]] = Counter()
    for baseline_passes, baseline_size, candidate_passes, candidate_size in cases:
        passes = baseline_passes + candidate_passes
        # No shuffle changes a case whose samples all agree.
        if 0 < passes < baseline_size + candidate_size:
            designs[baseline_size, candidate_size, passes] += 1
            seen[baseline_size, candidate_size] += candidate_passes

    weights = _integer_weights(seen)
    by_weight: defaultdict[int, _Distribution] = defaultdict(lambda: _ZERO)
    for design, copies in sorted(designs.items()):
        weight = weights[design[:2]]
        by_weight[weight] = by_weight[weight].plus(_hypergeometric(*design).summed(copies))
    null = _ZERO
    for weight, passes_dealt in sorted(by_weight.items()):
        null = null.plus(passes_dealt, weight)

    position = sum(weights[sizes] * passes for sizes, passes in seen.items()) - null.start
    worse = null.chances[: max(0, position + 1)].sum()
    better = null.chances[max(0, position) :].sum()
    return Tails(*(min(1.0, max(SMALLEST_P, float(tail))) for tail in (worse, better)))


def _hypergeometric(baseline_size: int, candidate_size: int, passes: int) -> _Distribution:
    fewest, most = max(0, passes - baseline_size), min(passes, candidate_size)
    deals = math.comb(baseline_size + candidate_size, passes)
    chances = [
        math.comb(candidate_size, dealt) * math.comb(baseline_size, passes - dealt) / deals
        for dealt in range(fewest, most + 1)
    ]
    return _Distribution(fewest, np.array(chances))


def _integer_weights(sizes: Iterable[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """Moving one pass to the candidate adds 1/m + 1/n to a case's difference.

    Where many different sample counts make these too fine, they are rounded. The test stays
    exact, as it is for any weights that are fixed before the shuffle.
    """
    exact = {(m, n): Fraction(m + n, m * n) for m, n in sizes}
    if not exact:
        return {}
    step = Fraction(
        math.gcd(*(weight.numerator for weight in exact.values())),
        math.lcm(*(weight.denominator for weight in exact.values())),
    )
    step = max(step, max(exact.values()) / _FINEST_WEIGHT)
    return {pair: max(1, round(weight / step)) for pair, weight in exact.items()}
