"""A loss as it was seen, and how large it may truly be, by a normal approximation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from slicewatch.stats.power import sample_variance

_Z_BOUND, _Z_POWER = NormalDist().inv_cdf(0.9), NormalDist().inv_cdf(0.8)
_FEWEST_LOST = 3
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Loss:
    mean: float
    cases: float
    #: Of one case's difference.
    variance: float
    #: What one case loses when it breaks.
    step: float = 1.0

    @property
    def bound(self) -> float:
        """One-sided, at 90%."""
        return min(1.0, self.mean + _Z_BOUND * self.error)

    def bound_at(self, confidence: float) -> float:
        return self.mean + NormalDist().inv_cdf(confidence) * self.error

    @property
    def error(self) -> float:
        return math.sqrt(self.variance / self.cases)

    @property
    def is_of_few_cases(self) -> bool:
        return self.mean * self.cases < _FEWEST_LOST * self.step - _ROUNDING

    @property
    def p_value(self) -> float:
        """Against no loss at all."""
        return NormalDist().cdf(-self.mean / self.error)

    def cases_to_settle(self, limit: float, level: float) -> float:
        """Those that would prove it four times in five, or bring its bound under `limit`."""
        to_prove = (NormalDist().inv_cdf(1 - level) + _Z_POWER) / max(self.mean, _ROUNDING)
        to_rule_out = _Z_BOUND / max(limit - self.mean, _ROUNDING)
        return self.variance * min(to_prove, to_rule_out) ** 2


def corrected_loss(
    labels: Sequence[tuple[float, float]], judged: Sequence[float]
) -> tuple[Loss, Loss]:
    """People's loss on the judged cases themselves, and on other cases like them.

    `judged` is the judge's difference on every case. `labels` are people's and the judge's on a
    random sample of them. This is prediction-powered inference, tuned to its least variance.
    """
    size, every = len(labels), len(judged)
    by_people, by_judge = (fmean(column) for column in zip(*labels, strict=True))
    spread = math.fsum((judge - by_judge) ** 2 for _, judge in labels)
    shared = math.fsum((people - by_people) * (judge - by_judge) for people, judge in labels)
    trust = min(1.0, max(0.0, shared / spread)) if spread > _ROUNDING else 0.0
    misses = [people - trust * judge for people, judge in labels]
    mean = -(trust * fmean(judged) + fmean(misses))
    # With one more miss, so that a few labels which all agree don't claim certainty.
    variance = sample_variance(misses) + 1 / size
    of_others = variance + trust**2 * sample_variance(judged) * size / every
    return Loss(mean, size, variance * max(0.0, 1 - size / every)), Loss(mean, size, of_others)
