"""What people make of a stopped release, and how often the gate has cried wolf."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from slicewatch import actor, limits
from slicewatch.errors import InputError
from slicewatch.gate.release import Release, Review, ReviewKind
from slicewatch.phrases import count
from slicewatch.stats.estimates import Interval, wilson_interval
from slicewatch.store import releases, reviews, suites
from slicewatch.store.database import Store
from slicewatch.store.releases import ReleaseLine
from slicewatch.store.schema import ReviewRow

TOLERABLE_RATE = 0.05
#: With fewer, a rate under 5% only means that there was no false alarm yet.
FEWEST_GOOD_RELEASES = 20
_REVIEW = TypeAdapter(Review)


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


def add(store: Store, release: Release, kind: ReviewKind, name: str, reason: str) -> Release:
    if release.verdict == "pass" or release.release is None:
        raise InputError(f"{release.release} was not stopped. Choose a blocked or held release.")
    name, reason = signed_reason(name, reason, needed=kind == "override")
    row = ReviewRow(release=release.release, kind=kind, name=name, reason=reason)
    reviews.add(store, release.suite, row)
    return attached(store, release)


def signed_reason(name: str, reason: str, *, needed: bool = True) -> tuple[str, str]:
    name, reason = actor.own_name(name).strip(), reason.strip().encode(errors="replace").decode()
    if not (0 < len(name) <= limits.NAME_CHARACTERS and name.isprintable()):
        raise InputError(f"Give your name (--name), in up to {limits.NAME_CHARACTERS} characters.")
    if (needed and not reason) or len(reason) > limits.NOTE_CHARACTERS:
        raise InputError(
            f"Give the reason (--reason), in up to {limits.NOTE_CHARACTERS:,} characters."
        )
    return name, reason


def attached(store: Store, release: Release) -> Release:
    said = [_review(row) for row in reviews.of_release(store, release.release or "")]
    return replace(
        release,
        review=next((each for each in reversed(said) if each.kind != "override"), None),
        override=next((each for each in reversed(said) if each.kind == "override"), None),
    )


def track_record(store: Store, suite: str) -> TrackRecord:
    decided = releases.newest_first(store, suite)
    run_of = {line.id: line.candidate_run for line in decided}
    marks = {
        run_of.get(row.release): _review(row)
        for row in reviews.of_suite(store, suite)
        if row.kind != "override"
    }
    first = {line.candidate_run: line for line in decided}
    lines = sorted(first.values(), key=lambda line: line.created_at, reverse=True)
    stops = tuple((line, marks.get(line.candidate_run)) for line in lines if line.verdict != "pass")
    kinds = [review.kind for _, review in stops if review]
    return TrackRecord(
        mode=suites.current(store, suite).definition.gate.mode,
        # A smoke pass says too little to count for the gate.
        passed=sum(line.verdict == "pass" and line.layer != "smoke" for line in lines),
        real=kinds.count("real"),
        false_alarms=kinds.count("false_alarm"),
        stops=stops,
    )


def _review(row: ReviewRow) -> Review:
    return _REVIEW.validate_python(row.model_dump())
