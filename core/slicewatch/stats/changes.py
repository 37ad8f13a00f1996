"""Finds a change for the worse in a stream, however often it is looked at.

Each value gets a conformal p-value, its rank among the earlier ones of its kind. While nothing
changes those are independent and uniform, whatever the values' distribution (Vovk, Gammerman and
Shafer, "Algorithmic Learning in a Random World"). Bets against that add up as a Shiryaev-Roberts
e-detector (Shin, Ramdas and Rinaldo, "E-detectors"). So if the stakes of a period sum to 1, the
expected number of false alarms at 1/a is at most a for each period.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: Each bet says that the worst so many of the values have had their odds raised so many times.
_WORST = (0.002, 0.006, 0.015, 0.035, 0.065, 0.11, 0.17, 0.26, 0.4, 0.6, 0.8)
_ODDS = (2.6, 6.0, 25.0)
_BETS = [(share, share * odds / (1 + share * (odds - 1))) for share in _WORST for odds in _ODDS]
#: A row for each interval that a p-value may be in.
_PAYOFFS = np.array(
    [
        [raised / share if edge <= share else (1 - raised) / (1 - share) for share, raised in _BETS]
        for edge in (*_WORST, 1.0)
    ]
)
_FEWEST = 10


def rank(counts: dict[int, float], level: int, chance: float) -> float:
    """The p-value of a level, of which lower is worse. `chance` is uniform, and breaks ties."""
    worse = sum(number for each, number in counts.items() if each < level)
    return (worse + chance * (counts.get(level, 0) + 1)) / (sum(counts.values()) + 1)


class Detector:
    def __init__(self, wealth: Sequence[float] = ()) -> None:
        self.wealth: NDArray[np.float64] = np.array(wealth or [0.0] * len(_BETS))

    def observe(self, p_value: float, stake: float, most: float) -> float:
        """Returns the evidence of a change. No bet's wealth is kept above `most`."""
        self.wealth += stake / len(_BETS)
        self.wealth *= _PAYOFFS[bisect_right(_WORST, p_value)]
        if (evidence := float(self.wealth.sum())) > most:
            self.wealth *= most / evidence
        return evidence


class Change(NamedTuple):
    #: The position of the first value after it.
    at: int
    #: The earlier level is that of the later values' mix of kinds.
    before: float
    after: float
    standard_error: float
    variance: float


def likeliest_fall(values: Sequence[float], kinds: Sequence[object]) -> Change | None:
    """The split that leaves the largest standardised fall, among values of the same kind."""
    if len(values) < 2 * _FEWEST:
        return None
    seen, kind = np.array(values, dtype=float), _numbered(kinds)
    residuals = seen - (np.bincount(kind, seen) / np.bincount(kind))[kind]
    sizes = np.arange(1, len(seen))
    falls = np.cumsum(residuals)[:-1] / np.sqrt(sizes * (len(seen) - sizes))
    return fall_at(values, kinds, _FEWEST + int(np.argmax(falls[_FEWEST - 1 : -2])))


def fall_at(values: Sequence[float], kinds: Sequence[object], at: int) -> Change | None:
    """The values from that position on, against the earlier ones of the same kinds."""
    if not _FEWEST <= at < len(values):
        return None
    seen, kind, size = np.array(values, dtype=float), _numbered(kinds), len({*kinds})
    earlier = np.bincount(kind[:at], minlength=size)
    means = np.bincount(kind[:at], seen[:at], size) / np.maximum(earlier, 1)
    comparable = earlier[kind[at:]] > 0
    if comparable.sum() < 2:
        return None
    later, later_kinds = seen[at:][comparable], kind[at:][comparable]
    then, now = (
        float(np.var(seen[:at] - means[kind[:at]])),
        float(np.var(later - means[later_kinds])),
    )
    shares = np.bincount(later_kinds, minlength=size) / len(later)
    error = np.sqrt(now / len(later) + then * np.sum(shares**2 / np.maximum(earlier, 1)))
    levels = float(means[later_kinds].mean()), float(later.mean())
    return Change(at, *levels, float(error), (then + now) / 2)


def _numbered(kinds: Sequence[object]) -> NDArray[np.int_]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in kinds])
