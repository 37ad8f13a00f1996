"""How well two or more sets of scores agree. A figure that is undefined is None."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from slicewatch.stats.estimates import Interval

Scores = NDArray[np.float64]
_RESAMPLES = 1_000


def spearman(first: Scores, second: Scores) -> float | None:
    """Ties share their mean rank. Undefined if either side is constant."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def kappa(first: Scores, second: Scores, weights: Scores | None = None) -> float | None:
    """Cohen's kappa with quadratic weights, which on two classes is the plain kappa.

    `weights` are the items' sampling weights. Undefined if every score is the same.
    """
    if len(first) == 0 or np.ptp(np.concatenate([first, second])) == 0:
        return None

    def mean(values: Scores) -> float:
        return float(np.average(values, weights=weights))

    spreads = mean((first - mean(first)) ** 2) + mean((second - mean(second)) ** 2)
    by_chance = spreads + (mean(first) - mean(second)) ** 2
    return 1 - mean((first - second) ** 2) / by_chance


def plain_kappa(first: Scores, second: Scores) -> float | None:
    """Cohen's kappa without weights: a near miss counts as much as a wide one."""
    classes = np.unique(np.concatenate([first, second]))
    if len(classes) < 2:
        return None
    by_chance = sum(np.mean(first == each) * np.mean(second == each) for each in classes)
    return float((np.mean(first == second) - by_chance) / (1 - by_chance))


def alpha(labels: Scores, level: Literal["nominal", "ordinal"]) -> float | None:
    """Krippendorff's alpha over raters (rows) and items (columns). NaN is "not rated"."""
    import krippendorff

    shared = labels[:, np.sum(~np.isnan(labels), axis=0) >= 2]
    if len(np.unique(shared[~np.isnan(shared)])) < 2:
        return None
    return float(krippendorff.alpha(shared, level_of_measurement=level))


def bootstrap(
    statistic: Callable[..., float | None], *columns: Scores, seed: int = 0
) -> Interval | None:
    """A 95% percentile interval over items. Undefined if the statistic often is."""
    size = len(columns[0])
    if size < 2:
        return None
    random = np.random.default_rng(seed)
    draws = (random.integers(size, size=size) for _ in range(_RESAMPLES))
    found = [statistic(*(column[draw] for column in columns)) for draw in draws]
    defined = [value for value in found if value is not None]
    if len(defined) < 0.95 * _RESAMPLES:
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return Interval(float(low), float(high))


def _ranks(values: Scores) -> Scores:
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[position], dtype=float)
