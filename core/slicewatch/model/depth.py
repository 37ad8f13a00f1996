"""How many repeats each case of a run has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

#: The repeats of a pinned baseline and of a full redraw.
FULL_DEPTH = 20
#: Under `repeats: auto`: a gate's looks, and a pin's repeats where answers are steady, or noisy.
AUTO_DEPTHS = (1, 2, 4, 8, 16)
STEADY_PIN, NOISY_PIN = 8, 16
#: The repeats of a recorded target: as many as its file holds.
UNLIMITED = 1_000_000


@dataclass(frozen=True)
class Depth:
    """A run only ever gains samples, so its depth at one moment names the samples it had then."""

    repeats: int
    deeper: Mapping[str, int] = field(default_factory=dict)

    def of(self, case: str) -> int:
        return max(self.repeats, self.deeper.get(case, 0))
