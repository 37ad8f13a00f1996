"""Traces that are sent while they happen. An exporter may split one over several requests."""

import json
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any

from slicewatch.clock import now
from slicewatch.model.actor import writes
from slicewatch.model.errors import InputError
from slicewatch.model.suite import Suite
from slicewatch.store import suites
from slicewatch.store import traces as stored_traces
from slicewatch.store.database import Store
from slicewatch.traces.formats import otlp
from slicewatch.traces.formats.entry import Skip, decoded
from slicewatch.traces.formats.spans import Span, assembled
from slicewatch.traces.formats.trace_file import read_record
from slicewatch.traces.importer import Importer, TraceImport
from slicewatch.traces.mapping import mask

#: A trace whose root is in another service is whole once it has been quiet for this long.
QUIET = timedelta(minutes=5)
_SOURCE = "the request"


@writes
def receive_records(store: Store, suite: Suite, records: Iterable[Any]) -> TraceImport:
    """Whole traces, in any format that a file may have."""
    importer = Importer(store, suite, suite.definition.traces)
    items = (
        each for n, record in enumerate(records, 1) for each in read_record(f"item {n}", record)
    )
    importer.add(_SOURCE, assembled(items))
    return importer.finish()


@writes
def receive_otlp(store: Store, suite: Suite, document: Mapping[str, Any]) -> TraceImport:
    """A trace is imported when its root span arrives, which ends last. Until then it is stored."""
    try:
        arrived = [(read_record("a span", span)[0], dict(span)) for span in otlp.spans_in(document)]
    except (AttributeError, TypeError, ValueError, LookupError):
        raise InputError("This is not an OTLP export of traces. Send resourceSpans.") from None
    readable = [(read, span) for read, span in arrived if isinstance(read, Span)]
    clean = _masked if suite.definition.traces.mask else _storable
    rows = [
        {"suite": suite.name, "trace": _storable(read.trace), "created_at": now()}
        | {"id": _storable(str(span.get("spanId"))), "body": clean(span)}
        for read, span in readable
        if read.is_ai or read.fields
    ]
    stored_traces.add_spans(store, rows)
    ended = {_storable(read.trace) for read, span in readable if not span.get("parentSpanId")}
    result = _import(store, suite, ended)
    for _ in range(len(arrived) - len(readable)):
        result.count_skip(_SOURCE, Skip("a span", "a field that OTLP needs is unreadable"))
    return result


def import_quiet(store: Store) -> None:
    for name, traces in stored_traces.spans_idle_since(store, now() - QUIET).items():
        _import(store, suites.current(store, name), traces, wait_for_calls=False)


def _import(
    store: Store, suite: Suite, traces: Collection[str], *, wait_for_calls: bool = True
) -> TraceImport:
    stored = stored_traces.spans_of(store, suite.name, traces)
    read = [
        each for span in stored for each in read_record("a span", span) if isinstance(each, Span)
    ]
    # The service that calls the model may report after the one that has the root.
    whole = {span.trace for span in read if span.is_ai} if wait_for_calls else set(traces)
    importer = Importer(store, suite, suite.definition.traces)
    importer.add(_SOURCE, assembled(span for span in read if span.trace in whole))
    stored_traces.remove_spans(store, suite.name, whole)
    return importer.result


def _storable(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _masked(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _masked(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner) for inner in value]
    if key != "stringValue" or not isinstance(value, str):
        return value
    # Inside JSON, only its strings: a masked number would leave it unreadable.
    parsed = decoded(value)
    return json.dumps(_all_masked(parsed)) if isinstance(parsed, dict | list) else mask(value)


def _all_masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _all_masked(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_all_masked(inner) for inner in value]
    return mask(value) if isinstance(value, str) else value
