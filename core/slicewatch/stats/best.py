"""Which of several systems are beaten, on cases that all of them answered."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from slicewatch.stats.estimates import Z_95, Interval

#: A row a system and a column a case. NaN where there is no value.
Values = NDArray[np.float64]


def lead_p_value(ahead: Values, behind: Values) -> float:
    """One-sided, by the normal approximation to flipping the sign of each case's difference.

    With its continuity correction, this is McNemar's test on passes and fails.
    """
    gaps = (ahead - behind)[np.abs(ahead - behind) > 1e-12]  # NaN compares as false
    if not len(gaps):
        return 1.0
    return NormalDist().cdf(float(-(gaps.sum() - np.abs(gaps).mean()) / math.sqrt(gaps @ gaps)))


def beaten_by(values: Values, level: float) -> list[list[int]]:
    """For each row, the rows that beat it. Among equal rows, `level` bounds the chance of any."""
    rows = range(len(values))
    each = level / max(1, len(values) * (len(values) - 1))
    return [[j for j in rows if lead_p_value(values[j], values[i]) <= each] for i in rows]


def share_interval(values: Values) -> Interval | None:
    """95%, for the mean of values from 0 to 1. On passes and fails, it is Agresti and Coull's."""
    known = values[~np.isnan(values)]
    if not len(known):
        return None
    padded = np.append(known, [0, 0, 1, 1])
    centre, margin = float(padded.mean()), Z_95 * float(padded.std()) / math.sqrt(len(padded))
    mean = float(known.mean())
    return Interval(max(0, min(mean, centre - margin)), min(1, max(mean, centre + margin)))


def p95_interval(values: Sequence[float]) -> Interval | None:
    """From order statistics. Under about 100 values, its top is only the largest seen."""
    if len(values) < 2:
        return None
    ordered, margin = sorted(values), Z_95 * math.sqrt(len(values) * 0.95 * 0.05)
    low, high = math.floor(0.95 * len(values) - margin) - 1, math.ceil(0.95 * len(values) + margin)
    return Interval(ordered[max(0, low)], ordered[min(high, len(values) - 1)])


def frontier(points: Sequence[tuple[float, float | None]]) -> list[bool]:
    """A point is a quality and a price. An unknown price compares only with another unknown one."""

    def dominates(one: tuple[float, float | None], other: tuple[float, float | None]) -> bool:
        if (one[1] is None) != (other[1] is None):
            return False
        gain, saving = round(one[0] - other[0], 12), round((other[1] or 0) - (one[1] or 0), 12)
        return min(gain, saving) >= 0 and max(gain, saving) > 0

    return [not any(dominates(other, point) for other in points) for point in points]
