"""Reads production's scores back: by day, by slice, and the traces behind a fall."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import in_order
from slicewatch.model.live import ERRORS, MEASURES, Fall, Observation, goodness, level
from slicewatch.model.trace import Trace
from slicewatch.stats.estimates import wilson_interval
from slicewatch.store import live
from slicewatch.store.database import Store
from slicewatch.traces import traffic

RECENT_DAYS, _MOST_TRACES, _FEWEST_TO_WATCH = 7, 2_000, 100


class Level(NamedTuple):
    """A weighted mean with its 95% interval. That of times and prices is a geometric one."""

    value: float
    low: float
    high: float
    scored: int
    unscored: int


def level_of(dimension: str, days: Sequence[Any]) -> Level | None:
    names = ("scored", "unscored", "weight", "weight_squared", "total", "total_squared")
    scored, unscored, weight, squared, total, squares = (
        sum(getattr(d, n) for d in days) for n in names
    )
    if scored < 1:
        return None
    mean, size = total / weight, weight**2 / squared
    if dimension in MEASURES and dimension != ERRORS:
        margin = 1.96 * math.sqrt(max(0.0, squares / weight - mean**2) / size)
        low, high = level(dimension, mean + margin), level(dimension, mean - margin)
        return Level(level(dimension, mean), low, high, scored, unscored)
    value, worth = min(1.0, abs(mean)), max(1, round(size))
    ends = wilson_interval(round(value * worth), worth)
    return Level(value, min(value, ends.low), max(value, ends.high), scored, unscored)


def by_day(
    store: Store, suite: str, days: int
) -> Iterator[tuple[str, str, list[tuple[datetime, Level]]]]:
    """Each slice and dimension with its days."""
    for (name, dimension), rows in _grouped(store, suite, days).items():
        levels = ((row.day, level_of(dimension, [row])) for row in rows)
        noons = [(datetime.combine(date.fromordinal(d), time(12), UTC), e) for d, e in levels if e]
        if noons:
            yield name, dimension, noons


def _grouped(store: Store, suite: str, days: int) -> dict[tuple[str, str], list[Any]]:
    found = defaultdict(list)
    for row in live.days(store, suite, traffic.days_ago(days)):
        found[row.slice, row.dimension].append(row)
    return found


@dataclass(frozen=True)
class Live:
    #: The open ones first, then the latest.
    falls: list[Fall]
    #: Over the last days, by slice and dimension.
    levels: dict[str, dict[str, Level]]
    dimensions: list[str]
    waiting: int
    notes: list[str]

    @property
    def open(self) -> list[Fall]:
        return [each for each in self.falls if each.state == "open"]

    @property
    def first_score(self) -> str | None:
        return next((each for each in self.dimensions if each not in MEASURES), None)

    @property
    def doubt(self) -> str | None:
        """Why the lack of a fall may mean little."""
        if self.first_score is None:
            return "no scorer or feedback tells how good the answers are"
        total = self.levels[ALL][self.first_score]
        doubts = {
            "a judge can raise no alert": self.notes,
            "there are too few to see one": total.scored < _FEWEST_TO_WATCH,
            "many are unscored": total.unscored > total.scored / 10,
            "scoring is behind": self.waiting > total.scored,
        }
        return next(filter(doubts.get, doubts), None)


@reads
def summary(store: Store, suite: str) -> Live:
    levels: defaultdict[str, dict[str, Level]] = defaultdict(dict)
    for (name, dimension), rows in _grouped(store, suite, RECENT_DAYS).items():
        if found := level_of(dimension, rows):
            levels[name][dimension] = found
    named = in_order(levels[ALL]) if levels else []
    scores = [name for name in named if name not in MEASURES]

    def worst_first(name: str) -> tuple[bool, float]:
        return name != ALL, min(
            (levels[name][d].high for d in scores if d in levels[name]), default=1
        )

    kept, latest_first = live.state_of(store, suite), live.falls_of(store, suite)[::-1]
    return Live(
        falls=sorted(latest_first, key=lambda each: each.state != "open"),
        levels={name: levels[name] for name in sorted(levels, key=worst_first)},
        dimensions=[*scores, *(name for name in MEASURES if name in named)],
        waiting=live.count_waiting(store, suite),
        notes=list(kept.get("notes", {}).values()),
    )


def observations_of(store: Store, fall: Fall) -> tuple[list[Observation], list[Observation]]:
    """Of its slice since it began: the failing, worst and latest first, and the others."""
    seen = live.latest(store, fall.suite, fall.slice, fall.dimension, _MOST_TRACES, fall.since)
    name = fall.dimension
    bar = (goodness(name, fall.before) + goodness(name, fall.after)) / 2

    def good(each: Observation) -> float:
        return goodness(name, each.values[name] or 0)

    during = [
        each
        for each in seen[::-1]
        if fall.state != "recovered" or each.at <= (fall.ended_at or each.at)
    ]
    failing = sorted((each for each in during if good(each) < bar), key=good)
    return failing, [each for each in during if good(each) >= bar]


@reads
def failing_ids(store: Store, fall: Fall) -> list[str]:
    return [each.trace for each in observations_of(store, fall)[0]]


@dataclass(frozen=True)
class ScoredTrace:
    trace: Trace
    scores: dict[str, float | None]
    reasons: dict[str, str]
    #: Each with its name, value and comment.
    feedback: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.trace) | {n: getattr(self, n) for n in ("scores", "reasons", "feedback")}


@reads
def scored_traces(store: Store, suite: str, ids: Sequence[str]) -> list[ScoredTrace]:
    known, said = live.observed(store, suite, ids), defaultdict(list)
    for row in live.feedback_on(store, suite, ids):
        said[row.trace].append(row.model_dump(include={"name", "value", "comment"}))
    found = []
    for trace in traffic.read(store, suite, ids):
        seen, reasons = known.get(trace.id) or (None, {})
        told = (*MEASURES, *(each["name"] for each in said[trace.id]))
        scores = {n: value for n, value in (seen.values if seen else {}).items() if n not in told}
        found.append(ScoredTrace(trace, scores, dict(reasons), said[trace.id]))
    return found
