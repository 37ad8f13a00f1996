"""Stratified samples, and a judge's mean as corrected by people's labels on a random sample.

This is prediction-powered inference with power tuning (PPI++), as in the ppi-python package.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slicewatch.stats.agreement import Scores
from slicewatch.stats.estimates import Z_95, Interval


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


def _trust(labels: Scores, judged: Scores, unlabelled: Scores, weights: Scores) -> float:
    """How much the judge counts, from 0 to 1: whatever makes the interval narrowest."""
    if len(unlabelled) == 0 or np.ptp(np.concatenate([judged, unlabelled])) == 0:
        return 0.0
    centre = unlabelled.mean() + np.mean(weights * (labels - judged))
    by_people, by_judge = weights * (labels - centre), weights * (judged - centre)
    covariance = np.cov(by_people, by_judge, bias=True)[0, 1]
    variance = np.concatenate([by_judge, unlabelled - centre]).var(ddof=1)
    return float(np.clip(covariance / ((1 + len(labels) / len(unlabelled)) * variance), 0, 1))
