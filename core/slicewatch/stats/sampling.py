"""Stratified samples, and a judge's mean as corrected by people's labels on a random sample.

This is prediction-powered inference with power tuning (PPI++), as in the ppi-python package.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from slicewatch.stats.agreement import Scores
from slicewatch.stats.estimates import Z_95, Interval

_CALLED_UNFAIR = 0.01


def stratified(strata: Sequence[str], size: int, seed: int) -> list[int]:
    """The positions of `size` items, shuffled. Each stratum gets its share, give or take one.

    The items are shuffled, sorted by stratum, and taken at even steps from a random start.
    """
    random = np.random.default_rng(seed)
    ordered = sorted(map(int, random.permutation(len(strata))), key=strata.__getitem__)
    size = min(size, len(ordered))
    start = random.random()
    return [ordered[int((start + step) * len(ordered) / size)] for step in random.permutation(size)]


@dataclass(frozen=True)
class Corrected:
    value: float
    #: None if the labels are all the same, when a normal interval would claim certainty.
    interval: Interval | None


def corrected_mean(
    labels: Scores, judged: Scores, unlabelled: Scores, weights: Scores
) -> Corrected:
    """`judged` is the judge on the labelled answers, and `unlabelled` the judge on the others."""
    weights = weights / weights.mean()
    trust = _trust(labels, judged, unlabelled, weights)
    misses = weights * (labels - trust * judged)
    value, variance = float(misses.mean()), float(misses.var()) / len(labels)
    if trust:
        value += trust * float(unlabelled.mean())
        variance += trust**2 * float(unlabelled.var()) / len(unlabelled)
    margin = Z_95 * math.sqrt(variance)
    return Corrected(value, Interval(value - margin, value + margin) if np.ptp(labels) else None)


def corrected_share(
    labels: Scores, judged: Scores, unlabelled: Scores, weights: Scores
) -> Corrected:
    """Of scores from 0 to 1. Few labels may show none of the judge's mistakes, so a miss each way
    is added to the variance, as in `paired_interval`."""
    found, size = corrected_mean(labels, judged, unlabelled, weights), len(labels)
    margin = found.interval.high - found.value if found.interval else 0.0
    margin = math.hypot(margin, Z_95 * math.sqrt(2) / size)
    low, value, high = (min(1.0, max(0.0, found.value + each)) for each in (-margin, 0, margin))
    return Corrected(value, Interval(low, high))


def could_be_random(columns: Scores, weights: Scores) -> bool:
    """Whether the items that have a weight are like the whole in each row of `columns`."""
    shares = weights / weights.sum()
    size = 1 / np.sum(shares**2)
    errors = columns.std(axis=1) * math.sqrt(max(0.0, 1 / size - 1 / len(weights)))
    bar = NormalDist().inv_cdf(1 - _CALLED_UNFAIR / (2 * len(columns)))
    return bool(np.all(np.abs(columns @ shares - columns.mean(axis=1)) <= bar * errors + 1e-9))


def _trust(labels: Scores, judged: Scores, unlabelled: Scores, weights: Scores) -> float:
    """How much the judge counts, from 0 to 1: whatever makes the interval narrowest."""
    if len(unlabelled) == 0 or np.ptp(np.concatenate([judged, unlabelled])) == 0:
        return 0.0
    centre = unlabelled.mean() + np.mean(weights * (labels - judged))
    by_people, by_judge = weights * (labels - centre), weights * (judged - centre)
    covariance = np.cov(by_people, by_judge, bias=True)[0, 1]
    variance = np.concatenate([by_judge, unlabelled - centre]).var(ddof=1)
    return float(np.clip(covariance / ((1 + len(labels) / len(unlabelled)) * variance), 0, 1))
