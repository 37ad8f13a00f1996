"""Each slice's share of traffic against its share of the golden set."""

from collections import Counter
from datetime import timedelta

from slicewatch.clock import now
from slicewatch.model import limits
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.suite import Suite
from slicewatch.model.trace import read_tags
from slicewatch.model.traffic import Coverage, SliceCoverage
from slicewatch.store import suites, traces
from slicewatch.store.database import Store
from slicewatch.traces.traffic import days_ago, slices_of

DAYS = 90
MUCH_TRAFFIC, FEW_GOLDENS = 0.05, 0.02
QUARTER = timedelta(days=91)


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
