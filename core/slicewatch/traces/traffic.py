"""A suite's traces over a period, and each slice's share of them against the golden set's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from pydantic_core import to_jsonable_python

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.model import limits
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import count, listing, one_line
from slicewatch.model.redaction import Redaction
from slicewatch.model.run import JSON_FORMAT
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Trace, public_id, read_tags
from slicewatch.stats.sampling import stratified
from slicewatch.store import masking, suites, traces
from slicewatch.store.database import Store
from slicewatch.store.traces import Labelled

EVER = 36_500
DAYS = 90
MUCH_TRAFFIC, FEW_GOLDENS = 0.05, 0.02
QUARTER = timedelta(days=91)


@dataclass(frozen=True, kw_only=True)
class SliceCoverage:
    slice: str
    traces: int
    #: Of those, the ones whose tag came from their nearest golden cases.
    inferred: int
    cases: int
    #: None without any traffic.
    traffic_share: float | None
    golden_share: float
    backfill: bool


@dataclass(frozen=True, kw_only=True)
class Coverage:
    suite: str
    days: int
    traces: int
    #: Traces that lack one of the golden set's tag keys.
    untagged: int
    #: Those due for backfill first, then the most underrepresented.
    slices: tuple[SliceCoverage, ...]
    stratified_at: datetime | None
    #: A quarter after the last stratification, or else after the suite was first stored.
    overdue: bool

    @property
    def due(self) -> list[str]:
        return [each.slice for each in self.slices if each.backfill]

    @property
    def headline(self) -> str:
        if not self.traces:
            return f"There is no trace from the last {self.days} days."
        if not self.due:
            return f"The golden set covers every large slice of {count(self.traces, 'trace')}."
        worst, more = self.slices[0], self.due[1:]
        return (
            f"Backfill is due: {worst.slice} is {worst.traffic_share:.1%} of traffic but "
            f"{worst.golden_share:.1%} of the golden set."
            + (f" Also due: {listing(more, 4)}." if more else "")
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **to_jsonable_python(asdict(self))}


def days_ago(days: int) -> datetime:
    if not 1 <= days <= EVER:
        raise InputError(f"The period is {days} days. Choose from 1 to {EVER:,}.")
    return now() - timedelta(days)


def slices_of(suite: Suite, labels: Labelled) -> tuple[str, ...]:
    """Without the total."""
    names = _slices(labels, suite.definition.length_tag)
    return tuple(filter(suite.is_slice, names)) if suite.unsliced_keys else names


@lru_cache(maxsize=4096)
def _slices(labels: Labelled, by_length: bool) -> tuple[str, ...]:
    automatic = {"length": (labels.length,)} if by_length else {}
    tags = {**automatic, **read_tags(labels.inferred), **read_tags(labels.tags)}
    return tuple(sorted(f"{key}={value}" for key, values in tags.items() for value in values))


@reads
def recent(
    store: Store, suite: Suite, days: int, within: str = ALL, text: str = ""
) -> dict[str, tuple[str, ...]]:
    """Each trace's slices by its id, newest first."""
    labels = traces.labels(store, suite.name, days_ago(days))
    if text.strip():
        holding = traces.matching(store, suite.name, text.strip())
        labels = {trace: each for trace, each in labels.items() if trace in holding}
    found = {trace: slices_of(suite, each) for trace, each in labels.items()}
    return found if within == ALL else {t: each for t, each in found.items() if within in each}


def sample(traffic: dict[str, tuple[str, ...]], size: int, seed: int) -> list[str]:
    """Every combination of slices gets its share of `size`."""
    ids = sorted(traffic)
    return [ids[at] for at in stratified(["\n".join(traffic[each]) for each in ids], size, seed)]


@reads
def read(store: Store, suite: str, ids: Sequence[str]) -> Iterator[Trace]:
    """Those from before masking was usual stay as they are, and are masked on the way out."""
    is_old = masking.state_of(store, suite) is None
    redaction = is_old and Redaction(suites.current(store, suite).definition.traces.masks)
    for batch in batches(ids):
        for trace in map(Trace.from_stored, traces.read(store, suite, batch)):
            yield replace(trace.redacted(redaction), id=trace.id) if redaction else trace


def get(store: Store, suite: str, trace: str) -> Trace:
    for found in read(store, suite, [trace, public_id(trace, Redaction())]):
        return found
    raise InputError(
        f'The suite "{suite}" has no trace "{one_line(trace, 60)}".',
        remedy("see", command="traces list"),
    )


@reads
def coverage(store: Store, suite: Suite, days: int = DAYS) -> Coverage:
    seen, inferred, total, untagged = Counter[str](), Counter[str](), 0, 0
    keys = {key for case in suite.cases for key in case.tags}
    by_labels = Counter[traces.Labelled]()
    for _, labels, number in traces.daily_counts(store, suite.name, days_ago(days)):
        by_labels[labels] += number
    for labels, number in by_labels.items():
        names, guessed = slices_of(suite, labels), read_tags(labels.inferred)
        total += number
        untagged += number * bool(keys - {name.partition("=")[0] for name in names})
        for name in names:
            seen[name] += number
            inferred[name] += number * (name.partition("=")[0] in guessed)
    found = []
    # A tag such as a user's id would otherwise give a row to every trace.
    largest = (name for name, _ in seen.most_common(limits.TRAFFIC_SLICES))
    for name in {*suite.slices, *largest} - {ALL}:
        cases = len(suite.slices.get(name, ()))
        traffic, golden = seen[name] / max(total, 1), cases / max(len(suite.cases), 1)
        found.append(
            SliceCoverage(
                slice=name,
                traces=seen[name],
                inferred=inferred[name],
                cases=cases,
                traffic_share=traffic if total else None,
                golden_share=golden,
                backfill=traffic > MUCH_TRAFFIC and golden < FEW_GOLDENS,
            )
        )
    found.sort(key=lambda s: (not s.backfill, s.golden_share - (s.traffic_share or 0), s.slice))
    stratified_at = traces.stratified_at(store, suite.name)
    return Coverage(
        suite=suite.name,
        days=days,
        traces=total,
        untagged=untagged,
        slices=tuple(found),
        stratified_at=stratified_at,
        overdue=now() - (stratified_at or suites.first_stored(store, suite.name)) > QUARTER,
    )
