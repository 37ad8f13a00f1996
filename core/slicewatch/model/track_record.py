"""A gate's past: its pins, its stops, and what other thresholds would have made of them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from slicewatch.model.gate_settings import Verdict
from slicewatch.model.phrases import count
from slicewatch.model.release import Review
from slicewatch.model.run import Run
from slicewatch.stats.estimates import Interval, wilson_interval
from slicewatch.store.releases import ReleaseLine


@dataclass(frozen=True)
class Pin:
    run: Run
    pinned_at: datetime
    #: The release that was promoted, if one was.
    release: str | None


TOLERABLE_RATE = 0.05
#: With fewer, a rate under 5% only means that there was no false alarm yet.
FEWEST_GOOD_RELEASES = 20


@dataclass(frozen=True)
class TrackRecord:
    """Of a suite's gate. A run that was decided twice counts once, by its first verdict."""

    mode: str
    passed: int
    real: int
    false_alarms: int
    #: Every stop with its latest mark, newest first.
    stops: tuple[tuple[ReleaseLine, Review | None], ...]

    @property
    def unreviewed(self) -> int:
        return len(self.stops) - self.real - self.false_alarms

    @property
    def good(self) -> int:
        return self.passed + self.false_alarms

    @property
    def rate(self) -> float | None:
        """The share of good releases that were stopped."""
        return self.false_alarms / self.good if self.good else None

    @property
    def interval(self) -> Interval | None:
        return wilson_interval(self.false_alarms, self.good) if self.good else None

    @property
    def ready_to_block(self) -> bool:
        enough = self.good >= FEWEST_GOOD_RELEASES and not self.unreviewed
        return enough and self.false_alarms < TOLERABLE_RATE * self.good

    @property
    def advice(self) -> str:
        if self.unreviewed:
            return f"Mark {count(self.unreviewed, 'stop')} as real or a false alarm."
        if self.ready_to_block:
            step = "Keep blocking" if self.mode == "block" else "Switch the gate to blocking"
            return f"{step}: false alarms are under {TOLERABLE_RATE:.0%}."
        if self.good < FEWEST_GOOD_RELEASES:
            more = count(FEWEST_GOOD_RELEASES - self.good, "more good release")
            return f"It takes {more} to tell whether false alarms are under {TOLERABLE_RATE:.0%}."
        return (
            f"False alarms are not under {TOLERABLE_RATE:.0%}. Widen the thresholds of the slices "
            "behind them, or pin a deeper baseline."
        )

    def to_dict(self) -> dict[str, Any]:
        names = "mode passed real false_alarms unreviewed rate interval ready_to_block advice"
        stops = [
            {"release": line.id, "verdict": line.verdict, "review": review}
            for line, review in self.stops
        ]
        return {name: getattr(self, name) for name in names.split()} | {"stops": stops}


@dataclass(frozen=True)
class Previewed:
    release: str
    created_at: datetime
    target: str
    was: Verdict
    #: "hold" may also mean that the gate would have redrawn a slice, which a preview can't.
    would_be: Verdict
    headline: str
    review: Review | None

    @property
    def differs(self) -> bool:
        return self.was != self.would_be
