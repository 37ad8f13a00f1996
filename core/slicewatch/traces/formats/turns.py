"""Whole transcripts, with tool calls and results, in the shapes of providers and tracers."""

import json
from collections.abc import Iterator
from typing import Any

from slicewatch.disk.tables.read import as_text
from slicewatch.model.transcript import ToolCall, Transcript, Turn
from slicewatch.traces.formats.entry import decoded, decoded_list, first_of
from slicewatch.traces.formats.messages import ROLES, text_of

_CALLS = ("tool_use", "tool_call", "function_call")
_RESULTS = ("tool_result", "tool_call_response", "function_call_output")


def turns_in(value: Any, usual_role: str = "assistant") -> Transcript:
    """Of a request, a reply or a list of messages. A bare text is `usual_role`'s."""
    value = decoded(value)
    if isinstance(value, str):
        return [{"role": usual_role, "content": value}] if text_of(value) else []
    if isinstance(value, dict) and "role" not in value:
        choices = first_of(value, "choices", "candidates")
        inner = first_of(choices[0], "message", "content") if choices else None
        value = (
            inner or decoded(first_of(value, "messages", "contents", "output", "input")) or value
        )
    listed = value if isinstance(value, list) else [value]
    return [turn for each in listed if isinstance(each, dict) for turn in _turns(each, usual_role)]


def call_of(name: Any, arguments: Any, call_id: Any) -> dict[str, Any]:
    plain = arguments if isinstance(arguments, str) else json.loads(as_text(arguments) or "{}")
    return ToolCall(str(name), plain, call_id and str(call_id)).written()


def result_of(content: Any, call_id: Any) -> Turn:
    content = (
        content["content"]
        if isinstance(content, dict) and content.get("type") == "tool"
        else content
    )
    text = text_of(content) if isinstance(content, list) else ""
    return {
        "role": "tool",
        "tool_call_id": call_id and str(call_id),
        "content": text or as_text(content),
    }


def _turns(message: dict[str, Any], usual_role: str) -> Iterator[Turn]:
    role, content = (
        str(first_of(message, "role", "type") or usual_role),
        first_of(message, "content", "parts"),
    )
    parts = [
        message,
        *(p for p in (content if isinstance(content, list) else ()) if isinstance(p, dict)),
    ]
    results = list(filter(None, map(_result, parts)))
    yield from results
    if role in ("tool", "function") and not results:
        yield result_of(content, message.get("tool_call_id"))
    listed = [each for each in decoded_list(message.get("tool_calls")) if isinstance(each, dict)]
    calls = [_call(each) for each in listed] or [_call(p) for p in parts if _is_a_call(p)]
    text = text_of(content)
    if calls:
        yield {"role": "assistant", "content": text or None, "tool_calls": calls}
    elif text and role in ROLES:
        yield {"role": ROLES[role], "content": text}


def _is_a_call(part: dict[str, Any]) -> bool:
    return part.get("type") in _CALLS or bool(first_of(part, "functionCall", "function_call"))


def _call(part: dict[str, Any]) -> dict[str, Any]:
    inner = first_of(part, "function", "functionCall", "function_call") or part
    arguments = first_of(inner, "arguments", "args", "input")
    return call_of(inner.get("name"), arguments, first_of(part, "call_id", "id"))


def _result(part: dict[str, Any]) -> Turn | None:
    if inner := first_of(part, "functionResponse", "function_response"):
        return result_of(inner.get("response"), inner.get("id"))
    if part.get("type") not in _RESULTS:
        return None
    content = first_of(part, "content", "response", "result", "output")
    return result_of(content, first_of(part, "tool_use_id", "call_id", "id"))
