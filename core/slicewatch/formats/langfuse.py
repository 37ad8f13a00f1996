"""Langfuse's downloads and exports, in camelCase or snake_case."""

from collections.abc import Iterator, Mapping
from typing import Any

from slicewatch.disk.tables.values import parse_timestamp
from slicewatch.formats.entry import Feedback, Skip
from slicewatch.formats.spans import Span
from slicewatch.formats.turns import decoded, decoded_list, decoded_object, first_of
from slicewatch.formats.usage import usage_in

_START, _END = ("startTime", "start_time"), ("endTime", "end_time")
_TRACE = ("traceId", "trace_id")
_OF_ITS_TABLE = frozenset(["bookmarked", "htmlPath", "projectId", "project_id"])
#: Where an older export has its counts.
_FLAT = {"inputUsage": "inputTokens", "outputUsage": "outputTokens"} | {
    name: name for name in ("promptTokens", "completionTokens")
}
_CHECKS = ("GUARDRAIL", "EVALUATOR")
_NAMEABLE = ("name", "environment", "release", "version", "userId", "user_id", "sessionId")


def is_download(record: Mapping[str, Any]) -> bool:
    """Also a row of its table of traces, which has no observations but may name the user."""
    is_its_row = {"id", "timestamp"} <= record.keys() and not _OF_ITS_TABLE.isdisjoint(record)
    return isinstance(record.get("observations"), list) or (is_its_row and "input" in record)


def is_observation(record: Mapping[str, Any]) -> bool:
    return "type" in record and any(name in record for name in _START)


def is_a_score(record: Mapping[str, Any]) -> bool:
    """Also a row of any table that gives a trace, a name and a value."""
    return {"name", "value"} <= record.keys() and bool(first_of(record, *_TRACE, "trace"))


def read_score(record: Mapping[str, Any]) -> Feedback | Skip:
    trace = str(first_of(record, *_TRACE, "trace"))
    if str(record.get("source")).upper() == "EVAL":
        return Skip(f"trace {trace}", "it is an evaluator's score, and not a user's")
    return Feedback(
        trace=trace,
        name=str(record["name"]),
        value=record["value"],
        timestamp=first_of(record, "updatedAt", "updated_at", "timestamp"),
        comment=str(record.get("comment") or ""),
        user=str(first_of(record, "user", "authorUserId", "author_user_id") or ""),
    )


def read_download(record: Mapping[str, Any]) -> Iterator[Span | Feedback]:
    trace = record.get("trace") or record
    spans = [
        read_observation({"traceId": trace["id"], **each})
        for each in decoded_list(record.get("observations"))
        if isinstance(each, dict)
    ]
    yield Span(
        trace=str(trace["id"]),
        start=parse_timestamp(trace["timestamp"]) if "timestamp" in trace else spans[0].start,
        end=None,
        is_summary=True,
        input=trace.get("input"),
        output=trace.get("output"),
        labels=list(map(str, decoded_list(trace.get("tags")))),
        fields=_fields(trace),
        version=_version(trace),
    )
    yield from spans
    for score in decoded_list(record.get("scores") or trace.get("scores")):
        own = {"traceId": trace["id"], **score} if isinstance(score, dict) else {}
        if is_a_score(own) and isinstance(found := read_score(own), Feedback):
            yield found


def read_observation(record: Mapping[str, Any]) -> Span:
    kind, ended = str(record.get("type")).upper(), first_of(record, *_END)
    usage = usage_in(
        {name: record.get(name) for name in ("usageDetails", "usage_details", "usage")}
    )
    found = decoded_list(record.get("output")) if kind == "RETRIEVER" else []
    return Span(
        trace=str(first_of(record, *_TRACE) or record["id"]),
        id=str(record.get("id") or ""),
        parent=str(first_of(record, "parentObservationId", "parent_observation_id") or ""),
        start=parse_timestamp(first_of(record, *_START)),
        end=parse_timestamp(ended) if ended else None,
        is_model_call=kind == "GENERATION",
        is_aside=kind in ("TOOL", "EMBEDDING", *_CHECKS),
        is_a_check=kind in _CHECKS,
        input=record.get("input"),
        output=record.get("output"),
        tool=str(record.get("name")) if kind == "TOOL" else None,
        usage=usage if usage.figures() else usage_in({n: record.get(k) for k, n in _FLAT.items()}),
        cost=first_of(record, "totalCost", "total_cost", "calculatedTotalCost"),
        context=tuple(filter(None, map(_document, found))),
        model=first_of(record, "model", "provided_model_name", "providedModelName"),
        labels=list(map(str, decoded_list(first_of(record, "traceTags", "trace_tags", "tags")))),
        fields=_fields(record),
        version=_version(record),
        error=str(first_of(record, "statusMessage", "status_message") or "it failed")
        if record.get("level") == "ERROR"
        else None,
    )


def _version(record: Mapping[str, Any]) -> str | None:
    return str(first_of(record, "release", "version") or "") or None


def _fields(record: Mapping[str, Any]) -> dict[str, Any]:
    metadata = decoded_object(record.get("metadata"))
    named = {name: record[name] for name in _NAMEABLE if record.get(name)}
    return named | metadata | ({"metadata": metadata} if metadata else {})


def _document(found: Any) -> str | None:
    found = decoded(found)
    text = first_of(found, "page_content", "content", "text") if isinstance(found, dict) else found
    return text if isinstance(text, str) else None
