"""Whether two independent groups of scores from 0 to 1 differ, in either direction."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from slicewatch.stats.estimates import Z_95, Interval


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
