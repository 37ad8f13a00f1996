"""Point estimates and intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, quantiles, stdev

Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


def mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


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
