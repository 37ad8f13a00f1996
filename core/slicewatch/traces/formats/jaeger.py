"""Jaeger's JSON, whose tags are OpenTelemetry's attributes, as OTLP spans."""

from collections.abc import Iterator, Mapping
from typing import Any


def is_a_trace(record: Mapping[str, Any]) -> bool:
    return "traceID" in record and isinstance(record.get("spans"), list)


def spans_in(trace: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Its times are in microseconds."""
    for span in trace["spans"]:
        parents = (each["spanID"] for each in span.get("references") or ())
        logs = [_pairs(each["fields"]) for each in span.get("logs") or ()]
        yield {
            "traceId": span["traceID"],
            "spanId": span["spanID"],
            "parentSpanId": next(parents, ""),
            "name": span.get("operationName"),
            "startTimeUnixNano": span["startTime"] * 1000,
            "endTimeUnixNano": (span["startTime"] + span["duration"]) * 1000,
            "attributes": _pairs(span.get("tags") or ()),
            "events": [{"name": _event_name(each), "attributes": each} for each in logs],
        }


def _pairs(tags: Any) -> list[dict[str, Any]]:
    return [{"key": each["key"], "value": {"value": each["value"]}} for each in tags]


def _event_name(pairs: list[dict[str, Any]]) -> Any:
    return next((each["value"]["value"] for each in pairs if each["key"] == "event"), None)
