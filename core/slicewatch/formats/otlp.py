"""OpenTelemetry spans as OTLP's or Jaeger's JSON, with GenAI or OpenInference attributes."""

import base64
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from slicewatch._util.texts import load_json
from slicewatch.formats.spans import Span
from slicewatch.formats.turns import (
    decoded,
    decoded_list,
    decoded_object,
    first_of,
    messages_in,
    reply_in,
    text_of,
)
from slicewatch.formats.usage import Usage, usage_in
from slicewatch.model.errors import InputError

PROTOBUF = "application/x-protobuf"
RESOURCES = ("resourceSpans", "batches")
SCOPES = ("scopeSpans", "instrumentationLibrarySpans")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HEX = re.compile(r"[0-9a-fA-F]+")
_AI = ("gen_ai.", "openinference.", "llm.", "input.value", "traceloop.entity.")
_CONTENT = re.compile(
    r"gen_ai\.((prompt|completion)($|\.\d)|system_instructions|(input|output)\.messages)"
    r"|llm\.(input|output)_m|(input|output)\.|retrieval\.documents|llm\.(tools|request\.functions)"
    r"|gen_ai\.tool\.|traceloop\.entity\.(input|output)|gen_ai\.retrieval\."
)
_USAGE = ("gen_ai.usage.", "llm.token_count.")
_CHECKS = ("guardrail", "evaluator")
_NAMES_OF_A_SOURCE = ("id", "source", "doc_id", "document_id", "file_name", "url", "title")
_MODEL_CALLS = ("chat", "text_completion", "generate_content")
_FAILED = (2, "STATUS_CODE_ERROR")
_WRAPPERS = ("invoke_agent", "invoke_workflow", "create_agent")
#: Steps whose input is none of the user's words, by any convention's name for them.
_SIDE_STEPS = ("execute_tool", "tool", "embeddings", "embedding", "reranker", *_CHECKS)
_KINDS = (
    "gen_ai.operation.name",
    "openinference.span.kind",
    "traceloop.span.kind",
    "llm.request.type",
)


def document_in(body: bytes, is_protobuf: bool) -> Any:
    from google.protobuf import json_format, message
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

    try:
        if is_protobuf:
            return json_format.MessageToDict(service.ExportTraceServiceRequest.FromString(body))
        return load_json(body, parse_constant=str)
    except (message.DecodeError, ValueError, RecursionError):
        raise InputError("The body is not OTLP in the format that its Content-Type says.") from None


def spans_in(document: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for resource in first_of(document, *RESOURCES) or ():
        about = _unwrapped_pairs(decoded_object(resource.get("resource")).get("attributes"))
        for scope in first_of(resource, *SCOPES) or ():
            name = decoded_object(scope.get("scope")).get("name")
            yield from (
                {"scope": name, "version": about.get("service.version")} | each
                for each in scope.get("spans", ())
            )


def read_span(span: Mapping[str, Any]) -> Span:
    attributes = _unwrapped_pairs(span.get("attributes"))
    events = [
        (e.get("name"), _unwrapped_pairs(e.get("attributes"))) for e in span.get("events", ())
    ]
    for name, details in events:
        if str(name).startswith(("gen_ai.content.", "gen_ai.client.")):
            attributes |= details
    asked, replied = _input_messages(attributes, events), _output_messages(attributes, events)
    kind = attributes.get("openinference.span.kind")
    wraps = attributes.get("gen_ai.operation.name") in _WRAPPERS
    kinds = {str(attributes.get(name)).lower() for name in _KINDS}
    is_tool, is_aside = bool(kinds & {"tool", "execute_tool"}), not kinds.isdisjoint(_SIDE_STEPS)
    is_a_call = bool(asked) or not kinds.isdisjoint(_MODEL_CALLS)
    tool = first_of(attributes, "gen_ai.tool.name", "tool.name")
    documents = _numbered(attributes, "retrieval.documents.") or decoded_list(
        first_of(attributes, "gen_ai.retrieval.documents", "retrieval.documents")
    )
    status = decoded_object(span.get("status"))
    ended = int(span.get("endTimeUnixNano") or 0)
    return Span(
        trace=trace_of(span),
        id=str(span.get("spanId") or ""),
        parent=str(span.get("parentSpanId") or ""),
        scope=str(span.get("scope") or ""),
        start=_moment(int(span["startTimeUnixNano"])),
        end=_moment(ended) if ended else None,
        is_ai=bool(asked) or any(key.startswith(_AI) for key in attributes),
        is_model_call=not is_aside and (kind == "LLM" or (is_a_call and not wraps)),
        is_a_check=not kinds.isdisjoint(_CHECKS),
        is_aside=is_aside,
        is_root=bool(span.get("spanId")) and not span.get("parentSpanId"),
        input=asked
        or first_of(
            attributes, "input.value", "gen_ai.tool.call.arguments", "traceloop.entity.input"
        ),
        output=replied
        or first_of(
            attributes, "output.value", "gen_ai.tool.call.result", "traceloop.entity.output"
        ),
        asked=_with_calls(
            attributes, "gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages"
        ),
        said=_with_calls(
            attributes, "gen_ai.output.messages", "gen_ai.completion", "llm.output_messages"
        ),
        tool=str(tool or span.get("name")) if is_tool else None,
        call_id=first_of(attributes, "gen_ai.tool.call.id", "tool.id"),
        usage=_usage(attributes),
        cost=first_of(attributes, "gen_ai.usage.cost", "llm.cost.total"),
        context=tuple(filter(None, map(_document, documents))),
        sources=tuple(_names(each) for each in documents if _document(each)),
        version=span.get("version") and str(span["version"]),
        error=str(status.get("message") or "it failed") if status.get("code") in _FAILED else None,
        is_retrieval=not kinds.isdisjoint(["retriever", "retrieval"]),
        asked_model=first_of(attributes, "gen_ai.request.model", "llm.request.model_name")
        or decoded_object(attributes.get("llm.invocation_parameters")).get("model"),
        provider=first_of(attributes, "gen_ai.provider.name", "gen_ai.system", "llm.provider"),
        model=first_of(
            attributes, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name"
        ),
        labels=list(map(str, decoded_list(attributes.get("tag.tags")))),
        fields={key: value for key, value in attributes.items() if not _CONTENT.match(key)}
        | decoded_object(attributes.get("metadata")),
    )


def _usage(attributes: Mapping[str, Any]) -> Usage:
    """By both conventions, the input counts its cached tokens too."""
    own = {
        key.removeprefix(prefix).replace("cache_", "details.cache_"): value
        for key, value in attributes.items()
        if key.startswith(_USAGE)
        for prefix in _USAGE
        if key.startswith(prefix)
    }
    return usage_in(own) if own else Usage()


def _names(document: Any) -> tuple[str, ...]:
    own = {key.removeprefix("document."): v for key, v in decoded_object(document).items()}
    fields = decoded_object(own.get("metadata")) | own
    return tuple(str(fields[key]) for key in _NAMES_OF_A_SOURCE if fields.get(key) is not None)


def _document(found: Any) -> str:
    found = decoded(found)
    return text_of(
        first_of(found, "document.content", "content", "text") if isinstance(found, dict) else found
    )


def _input_messages(attributes: dict[str, Any], events: list[Any]) -> list[dict[str, Any]]:
    system = text_of(decoded(attributes.get("gen_ai.system_instructions")))
    found = (
        messages_in(first_of(attributes, "gen_ai.input.messages", "gen_ai.prompt"))
        or _turns(attributes, "gen_ai.prompt.", "user")
        or _turns(attributes, "llm.input_messages.", "user")
        or [
            {"role": name.split(".")[1], "content": _event_text(details)}
            for name, details in events
            if re.fullmatch(r"gen_ai\.(system|user|assistant)\.message", str(name))
        ]
    )
    return [{"role": "system", "content": system}, *found] if system and found else found


def _output_messages(attributes: dict[str, Any], events: list[Any]) -> list[dict[str, Any]]:
    return (
        messages_in(first_of(attributes, "gen_ai.output.messages", "gen_ai.completion"))
        or _answer(_turns(attributes, "gen_ai.completion.", "assistant"), attributes)
        or _answer(_turns(attributes, "llm.output_messages.", "assistant"), attributes)
        or [
            {"role": "assistant", "content": _event_text(details)}
            for name, details in events
            if name == "gen_ai.choice"
        ][:1]
    )


def _answer(turns: list[dict[str, Any]], attributes: dict[str, Any]) -> list[dict[str, Any]]:
    """The first of several choices. The Responses API lists its reasoning and remarks too."""
    whole = decoded_object(attributes.get("output.value")) if turns else {}
    is_whole = whole.get("object") == "response" or "candidates" in whole
    if is_whole and (text := reply_in(whole)):
        return [{"role": "assistant", "content": text}]
    return [turn for turn in turns if text_of(turn)][:1] or turns[:1]


def _with_calls(attributes: dict[str, Any], *names: str) -> Any:
    """Messages under one of these names, as one value or as numbered attributes."""
    if whole := first_of(attributes, *names):
        return whole
    numbered = next(filter(None, (_numbered(attributes, f"{name}.") for name in names)), [])
    turns = [{key.removeprefix("message."): v for key, v in each.items()} for each in numbered]
    return [
        turn
        | {
            "content": turn.get("content") or _parts(turn, "contents."),
            "tool_calls": [
                {key.rpartition(".")[2]: value for key, value in call.items()}
                for call in _numbered(turn, "tool_calls.")
            ],
        }
        for turn in turns
    ] or None


def _event_text(details: dict[str, Any]) -> str:
    body = decoded_object(details.get("gen_ai.event.content")) or details
    return text_of(decoded(body.get("message")) or body)


def _turns(attributes: dict[str, Any], prefix: str, usual_role: str) -> list[dict[str, Any]]:
    turns = []
    for turn in _numbered(attributes, prefix):
        parts = _parts(turn, "message.contents.")
        role = first_of(turn, "role", "message.role") or usual_role
        turns.append(
            {"role": role, "content": first_of(turn, "content", "message.content") or parts}
        )
    return turns


def _parts(turn: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Anthropic's instrumentor lists a call here and under the turn's calls too."""
    parts = _numbered(turn, prefix)
    return [
        {"text": part["message_content.text"]}
        for part in parts
        if part.get("message_content.type", "text") == "text" and "message_content.text" in part
    ]


def _numbered(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The attributes under PREFIX0., PREFIX1. and so on, in the order of their numbers."""
    groups: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            if number.isdecimal():
                groups.setdefault(int(number), {})[rest] = value
    return [groups[number] for number in sorted(groups)]


def _unwrapped_pairs(pairs: Any) -> dict[str, Any]:
    if isinstance(pairs, dict):  # as they are captured, or come from Jaeger
        return {key: list(v) if isinstance(v, tuple) else v for key, v in pairs.items()}
    return {pair["key"]: _unwrapped(pair.get("value") or {}) for pair in pairs or ()}


def _unwrapped(value: Mapping[str, Any]) -> Any:
    if "arrayValue" in value:
        return [_unwrapped(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return _unwrapped_pairs(value["kvlistValue"].get("values"))
    return next(iter(value.values()), None)


def trace_of(span: Mapping[str, Any]) -> str:
    return _hex(str(span["traceId"]), 24)


def parent_of(span: Mapping[str, Any]) -> str:
    return _hex(str(span.get("parentSpanId") or ""), 12)


def _hex(written: str, length_in_base64: int) -> str:
    """Protobuf's own JSON writes ids in base64, and the same trace must get the same id."""
    is_base64 = len(written) == length_in_base64 and not _HEX.fullmatch(written)
    return base64.b64decode(written).hex() if is_base64 else written


def _moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


def is_a_jaeger_trace(record: Mapping[str, Any]) -> bool:
    return "traceID" in record and isinstance(record.get("spans"), list)


def jaeger_spans(trace: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Its times are in microseconds."""
    for span in trace["spans"]:
        parents = (each["spanID"] for each in span.get("references") or ())
        logs = [_by_key(each["fields"]) for each in span.get("logs") or ()]
        yield {
            "traceId": span["traceID"],
            "spanId": span["spanID"],
            "parentSpanId": next(parents, ""),
            "name": span.get("operationName"),
            "startTimeUnixNano": span["startTime"] * 1000,
            "endTimeUnixNano": (span["startTime"] + span["duration"]) * 1000,
            "attributes": _by_key(span.get("tags") or ()),
            "events": [{"name": each.get("event"), "attributes": each} for each in logs],
        }


def _by_key(tags: Any) -> dict[str, Any]:
    return {each["key"]: each["value"] for each in tags}
