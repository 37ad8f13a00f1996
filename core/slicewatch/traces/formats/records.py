"""Tells one record's format by its keys, and reads those that hold a whole request."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from slicewatch.disk.tables.values import parse_timestamp
from slicewatch.traces.formats import jaeger, langfuse, otlp
from slicewatch.traces.formats.entry import (
    Entry,
    Skip,
    decoded,
    decoded_list,
    decoded_object,
    first_of,
)
from slicewatch.traces.formats.messages import messages_in, reply_in, without_reply
from slicewatch.traces.formats.spans import Span
from slicewatch.traces.formats.turns import turns_in

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def read_record(place: str, record: Any) -> list[Span | Entry | Skip]:
    if not isinstance(record, dict):
        return [Skip(place, "it is not an object")]
    try:
        if any(key in record for key in otlp.RESOURCES):
            return [each for span in otlp.spans_in(record) for each in read_record(place, span)]
        if jaeger.is_a_trace(record):
            return list(map(otlp.read_span, jaeger.spans_in(record)))
        return list(_read(place, record))
    except _MALFORMED:
        return [Skip(place, "a field that its format needs is missing or unreadable")]


def _read(place: str, record: dict[str, Any]) -> Iterator[Span | Entry]:
    if "startTimeUnixNano" in record:
        yield otlp.read_span(record)
    elif langfuse.is_download(record):
        yield from langfuse.read_download(record)
    elif langfuse.is_observation(record):
        yield langfuse.read_observation(record)
    elif "messages" in record and "startTime" in record:
        yield _litellm_log(place, record)
    elif "messages" in record:
        yield _chat(place, record)
    else:
        yield _row(place, record)


def _litellm_log(place: str, record: Mapping[str, Any]) -> Entry:
    start, ended = parse_timestamp(record["startTime"]), first_of(record, "endTime")
    took = parse_timestamp(ended) - start if ended else None
    asked = decoded(record["messages"])
    failed = record.get("status") == "failure"
    return Entry(
        place=place,
        id=str(first_of(record, "id", "request_id") or ""),
        timestamp=start,
        messages=without_reply(
            messages_in([{"role": "user", "content": asked}] if isinstance(asked, str) else asked)
        ),
        transcript=[*turns_in(asked, "user"), *turns_in(record.get("response"))],
        output=None if failed else reply_in(record.get("response")),
        latency_ms=None if took is None or failed else took / timedelta(milliseconds=1),
        model=record.get("model"),
        labels=list(map(str, decoded_list(record.get("request_tags")))),
        fields={**record, "metadata": decoded_object(record.get("metadata"))},
    )


def _chat(place: str, record: dict[str, Any]) -> Entry:
    messages = messages_in(record["messages"])
    entry = _row(place, {name: value for name, value in record.items() if name != "messages"})
    entry.is_row = False
    entry.transcript = turns_in(record["messages"], "user")
    entry.messages = without_reply(messages)
    entry.output = reply_in(messages[len(entry.messages) :])
    return entry


def _row(place: str, record: dict[str, Any]) -> Entry:
    """Its columns get their meaning from the suite, so mapping.py reads them."""
    labels = list(map(str, decoded_list(record.get("tags"))))
    return Entry(place=place, fields=record, labels=labels, is_row=True)
