"""Each slice's share of traffic against its share of the golden set."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic_core import to_jsonable_python

from slicewatch import limits
from slicewatch.clock import now
from slicewatch.phrases import count, listing
from slicewatch.production.trace import read_tags
from slicewatch.production.traffic import days_ago, slices_of
from slicewatch.runs.results import JSON_FORMAT
from slicewatch.store import suites, traces
from slicewatch.store.database import Store
from slicewatch.suites.case import ALL
from slicewatch.suites.suite import Suite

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
