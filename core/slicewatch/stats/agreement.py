"""How well two or more sets of scores agree. A figure that is undefined is None."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from slicewatch.stats.estimates import Interval

Scores = NDArray[np.float64]
_RESAMPLES, _AT_ONCE, _SWAPS = 1_000, 50, 4_000


def spearman(first: Scores, second: Scores) -> float | None:
    """Ties share their mean rank. Undefined if either side is constant."""
    return _once(_spearman_by_row, first, second)


def spearman_interval(first: Scores, second: Scores) -> Interval | None:
    return _bootstrap(_spearman_by_row, first, second)


def kappa(first: Scores, second: Scores, weights: Scores | None = None) -> float | None:
    """Cohen's kappa with quadratic weights, which on two classes is the plain kappa.

    `weights` are the items' sampling weights. Undefined if every score is the same.
    """
    return _once(_kappa_by_row, first, second, np.ones(len(first)) if weights is None else weights)


def kappa_interval(first: Scores, second: Scores, weights: Scores) -> Interval | None:
    return _bootstrap(_kappa_by_row, first, second, weights)


def cautious_kappa_interval(first: Scores, second: Scores, weights: Scores) -> Interval | None:
    """For few passes and fails, where resampling would take no mistake yet for none ever.

    It is a Bayesian bootstrap, with half an item added to each of the four cells.
    """
    if not len(first):
        return None
    shapes = np.append(np.ones(len(first)), [0.5] * 4)
    drawn = np.random.default_rng(0).gamma(shapes, size=(_RESAMPLES, len(shapes)))
    columns = np.append(first, [0, 0, 1, 1]), np.append(second, [0, 1, 0, 1])
    ones, others = (np.broadcast_to(each, drawn.shape) for each in columns)
    found = _kappa_by_row(ones, others, drawn * np.append(weights, [weights.mean()] * 4))
    value = kappa(first, second, weights)
    low, high = map(float, np.percentile(found, [2.5, 97.5]))
    return None if value is None else Interval(min(low, value), max(high, value))


def gain_p_value(truth: Scores, before: Scores, after: Scores, *, binary: bool) -> float:
    """One-sided, that `after` agrees better: each item's two verdicts are swapped at random."""
    swaps = np.random.default_rng(0).random((_SWAPS, len(truth))) < 0.5
    swaps[0] = False
    truths = np.broadcast_to(truth, swaps.shape)

    def agreement(rows: Scores) -> Scores:
        if binary:
            return np.nan_to_num(_kappa_by_row(truths, rows, np.ones(swaps.shape)))
        return np.nan_to_num(_spearman_by_row(truths, rows))

    gains = agreement(np.where(swaps, before, after)) - agreement(np.where(swaps, after, before))
    return float(np.mean(gains >= gains[0] - 1e-12))


def plain_kappa(first: Scores, second: Scores) -> float | None:
    """Cohen's kappa without weights: a near miss counts as much as a wide one."""
    classes = np.unique(np.concatenate([first, second]))
    if len(classes) < 2:
        return None
    by_chance = sum(np.mean(first == each) * np.mean(second == each) for each in classes)
    return float((np.mean(first == second) - by_chance) / (1 - by_chance))


def plain_kappa_interval(first: Scores, second: Scores) -> Interval | None:
    classes = np.unique(np.concatenate([first, second]))

    def by_row(ones: Scores, others: Scores) -> Scores:
        shares = [((ones == each).mean(axis=1), (others == each).mean(axis=1)) for each in classes]
        chance = np.sum([one * other for one, other in shares], axis=0)
        return _ratio((ones == others).mean(axis=1) - chance, 1 - chance, chance < 1)

    return _bootstrap(by_row, first, second)


def alpha(labels: Scores, level: Literal["nominal", "ordinal"]) -> float | None:
    """Krippendorff's alpha over raters (rows) and items (columns). NaN is "not rated"."""
    import krippendorff

    shared = labels[:, np.sum(~np.isnan(labels), axis=0) >= 2]
    if len(np.unique(shared[~np.isnan(shared)])) < 2:
        return None
    return float(krippendorff.alpha(shared, level_of_measurement=level))


def _once(by_row: Callable[..., Scores], *columns: Scores) -> float | None:
    if len(columns[0]) == 0:
        return None
    (value,) = by_row(*(np.atleast_2d(column) for column in columns))
    return None if np.isnan(value) else float(value)


def _bootstrap(by_row: Callable[..., Scores], *columns: Scores) -> Interval | None:
    """A 95% percentile interval over items. Undefined if the statistic often is."""
    size = len(columns[0])
    if size < 2:
        return None
    random = np.random.default_rng(0)
    draws = (random.integers(size, size=(_AT_ONCE, size)) for _ in range(_RESAMPLES // _AT_ONCE))
    found = np.concatenate([by_row(*(column[draw] for column in columns)) for draw in draws])
    defined = found[~np.isnan(found)]
    if len(defined) < 0.95 * _RESAMPLES:
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return Interval(float(low), float(high))


def _spearman_by_row(first: Scores, second: Scores) -> Scores:
    middle = (first.shape[1] + 1) / 2
    one, other = _ranks(first) - middle, _ranks(second) - middle
    spreads = np.sqrt((one**2).sum(axis=1) * (other**2).sum(axis=1))
    return _ratio((one * other).sum(axis=1), spreads, defined=spreads > 0)


def _kappa_by_row(first: Scores, second: Scores, weights: Scores) -> Scores:
    def mean(values: Scores) -> Scores:
        return np.asarray(np.average(values, axis=1, weights=weights, keepdims=True))

    spreads = mean((first - mean(first)) ** 2) + mean((second - mean(second)) ** 2)
    by_chance = spreads + (mean(first) - mean(second)) ** 2
    varied = np.ptp(np.hstack([first, second]), axis=1) > 0
    return 1 - _ratio(mean((first - second) ** 2)[:, 0], by_chance[:, 0], defined=varied)


def _ratio(above: Scores, below: Scores, defined: NDArray[np.bool_]) -> Scores:
    return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=defined))


def _ranks(rows: Scores) -> Scores:
    # scipy's rankdata would add a second of importing to every gate.
    values, places = np.unique(rows, return_inverse=True)
    places = places.reshape(rows.shape)
    counts = np.array([np.bincount(row, minlength=len(values)) for row in places])
    return np.take_along_axis(counts.cumsum(axis=1) - (counts - 1) / 2, places, axis=1)
