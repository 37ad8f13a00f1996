"""Point estimates and intervals: of one group, of two, and of repeats that all pass."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb
from statistics import NormalDist, fmean, quantiles, stdev, variance

Z_95 = NormalDist().inv_cdf(0.975)
_MOST_K = 20


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


def mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def p95(values: Sequence[float]) -> float | None:
    """Interpolated linearly. Without numpy, which a plain run would load only for this."""
    if len(values) < 2:
        return values[0] if values else None
    return quantiles(values, n=20, method="inclusive")[-1]


def paired_interval(differences: Sequence[float]) -> Interval:
    """A 95% interval for the mean of per-case differences, each from -1 to 1.

    One broken and one fixed case are added before the normal interval is taken, so that a small
    slice in which nothing changed does not claim certainty. On 0/1 scores this is the adjusted
    Wald interval for paired proportions of Bonett and Price (2012).
    """
    padded = [*differences, -1.0, 1.0]
    centre = fmean(padded)
    variance = fmean([(difference - centre) ** 2 for difference in padded])
    margin = Z_95 * math.sqrt(variance / len(padded))
    return Interval(max(-1.0, centre - margin), min(1.0, centre + margin))


def wilson_interval(events: int, trials: int) -> Interval:
    """A 95% interval for a rate (Wilson, 1927), which stays honest at 0 events."""
    spread = Z_95 * math.sqrt(events * (trials - events) / trials + Z_95**2 / 4)
    low, high = ((events + Z_95**2 / 2 + side) / (trials + Z_95**2) for side in (-spread, spread))
    return Interval(max(0.0, low), min(1.0, high))


def mean_interval(values: Sequence[float]) -> Interval | None:
    """A 95% normal interval. None for fewer than two values."""
    if len(values) < 2:
        return None
    margin = Z_95 * stdev(values) / math.sqrt(len(values))
    return Interval(fmean(values) - margin, fmean(values) + margin)


def difference_test(first: Sequence[float], second: Sequence[float]) -> float:
    """Fisher's exact test where `second` is passes and fails, and otherwise Welch's t-test.

    For Fisher's, the values of `first`, which may be means of repeats, are summed and rounded.
    For Welch's, a 0 and a 1 are added to each variance, so that few equal scores prove nothing.
    """
    from scipy import stats

    if set(second) <= {0, 1}:
        passes = round(sum(first)), round(sum(second))
        table = [[passes[0], len(first) - passes[0]], [passes[1], len(second) - passes[1]]]
        return float(stats.fisher_exact(table).pvalue)
    summaries = [
        figure
        for group in (first, second)
        for figure in (fmean(group), math.sqrt(variance([*group, 0, 1])), max(2, len(group)))
    ]
    return float(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue)


def difference_interval(first: Sequence[float], second: Sequence[float]) -> Interval:
    """95%, for first minus second. On 0/1 scores it is that of Agresti and Caffo (2000)."""
    padded = [[*group, 0, 1] for group in (first, second)]
    centre = fmean(padded[0]) - fmean(padded[1])
    margin = Z_95 * math.sqrt(sum(variance(g) * (len(g) - 1) / len(g) ** 2 for g in padded))
    return Interval(max(-1.0, centre - margin), min(1.0, centre + margin))


def pass_k(cases: Iterable[tuple[int, int]]) -> tuple[float, ...]:
    """For k = 1, 2, …, the chance that k repeats of a case all pass, without bias.

    A case is its passes and its repeats, and k goes up to the fewest repeats. This is pass^k of Yao
    et al., "tau-bench" (2024).
    """
    kinds = Counter(cases)
    deepest = min([_MOST_K, *(repeats for _, repeats in kinds)]) if kinds else 0
    return tuple(
        sum(n * comb(passes, k) / comb(repeats, k) for (passes, repeats), n in kinds.items())
        / kinds.total()
        for k in range(1, deepest + 1)
    )
