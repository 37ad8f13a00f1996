"""Traces that are sent while they happen. An exporter may split one over several requests."""

from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any

from slicewatch._util.texts import whole_characters
from slicewatch.clock import now
from slicewatch.formats import otlp
from slicewatch.formats.entry import Skip
from slicewatch.formats.spans import OF_A_TEST, Span, assembled
from slicewatch.model.actor import writes
from slicewatch.model.errors import InputError
from slicewatch.model.redaction import Redaction
from slicewatch.model.suite import Suite
from slicewatch.store import settings, suites
from slicewatch.store import traces as stored_traces
from slicewatch.store.database import Store
from slicewatch.traces.importer import Importer, TraceImport
from slicewatch.traces.trace_file import read_record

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
    redaction = Redaction(suite.definition.traces.masks)
    rows = [
        {"suite": suite.name, "trace": _storable(read.trace), "created_at": now()}
        | {"id": _storable(str(span.get("spanId"))), "body": _redacted(span, redaction)}
        for read, span in readable
        if read.is_ai or read.fields or read.trace.startswith(OF_A_TEST)
    ]
    stored_traces.add_spans(store, rows)
    ended = {_storable(read.trace) for read, span in readable if not span.get("parentSpanId")}
    result = _import(store, suite, ended)
    for _ in range(len(arrived) - len(readable)):
        result.count_skip(_SOURCE, Skip("a span", "a field that OTLP needs is unreadable"))
    return result


@writes
def expect_spans(store: Store) -> None:
    """From now on, a run of an HTTP app looks here for the spans of its samples."""
    settings.put(store, settings.HAS_AN_API, True)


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
    return whole_characters(value) if isinstance(value, str) else value


def _redacted(span: Mapping[str, Any], redaction: Redaction) -> dict[str, Any]:
    """Its ids and times are digits too, and must stay."""
    return {
        key: value if key.endswith(("Id", "UnixNano")) else redaction(value)
        for key, value in span.items()
    }
