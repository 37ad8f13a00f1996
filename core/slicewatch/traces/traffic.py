"""A suite's traces over a period, and their slices."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import one_line
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Trace, read_tags
from slicewatch.stats.sampling import stratified
from slicewatch.store import traces
from slicewatch.store.database import Store
from slicewatch.store.traces import Labelled

EVER = 36_500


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
    for batch in batches(ids):
        yield from map(Trace.from_stored, traces.read(store, suite, batch))


def get(store: Store, suite: str, trace: str) -> Trace:
    for found in read(store, suite, [trace]):
        return found
    raise InputError(
        f'The suite "{suite}" has no trace "{one_line(trace, 60)}".',
        remedy("see", command="traces list"),
    )
