"""Keeps stored traces as masked as their suite says, also when that is turned on later.

Every run asks here, and nearly none finds work, so the tables of traces are loaded only for that.
"""

from typing import Literal

from sqlmodel import col, delete

from slicewatch._util.bulk import batches
from slicewatch.model.redaction import Redaction
from slicewatch.store import leftovers, settings
from slicewatch.store.database import Store

#: "clear" is a suite that masks, but of which one import did not. Without any state, its traces are
#: from a version that did not mask unasked.
State = Literal["masked", "off", "clear"]


def state_of(store: Store, suite: str) -> State | None:
    state: State | None = settings.get(store, settings.MASKING, {}).get(suite)
    return state


def follow_suite(store: Store, suite: str, mask: bool | None) -> None:
    """`mask` is the suite's setting. What is stored changes only if someone turns it on."""
    state = state_of(store, suite)
    if mask is False:
        _note(store, suite, state, "off")
    elif state == "off" or (mask and state is None):
        _mask_all(store, suite, state)


def follow_import(store: Store, suite: str, mask: bool | None) -> None:
    """Before traces come in under this setting."""
    from slicewatch.store import traces

    state = state_of(store, suite)
    if mask is False:
        _note(store, suite, state, "off" if state == "off" else "clear")
    elif state != "masked" and (mask or state or not traces.span_of(store, suite)[0]):
        _mask_all(store, suite, state)


def _mask_all(store: Store, suite: str, state: State | None) -> None:
    from slicewatch.model.trace import Trace
    from slicewatch.store import live, traces
    from slicewatch.store.schema.traces import TraceRow

    redaction, has_changed = Redaction(), False
    for ids in batches(traces.ids_of(store, suite), 2_000):
        rows = traces.read(store, suite, ids)
        pairs = ((row, Trace.from_stored(row).redacted(redaction).stored()) for row in rows)
        if changed := {old.id: new for old, new in pairs if old != new}:
            leftovers.owe_a_scrub(store.location)
            with store.writing() as session:
                named = col(TraceRow.suite) == suite, col(TraceRow.id).in_(changed)
                session.exec(delete(TraceRow).where(*named))
                traces.insert(session, suite, list(changed.values()))
            has_changed = True
    if state and live.mask_all(store, suite, redaction):
        leftovers.owe_a_scrub(store.location)
        has_changed = True
    _note(store, suite, state, "masked")
    if has_changed:
        store.finish_erasing()


def _note(store: Store, suite: str, old: State | None, new: State) -> None:
    if old != new:
        with store.writing() as session:
            settings.update(session, settings.MASKING, {suite: new})
