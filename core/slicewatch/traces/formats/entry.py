"""A request as a file tells it: its messages and turns, in the shapes of providers and tracers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from slicewatch._util.texts import load_json
from slicewatch.disk.tables.read import as_text
from slicewatch.model.transcript import ToolCall, Transcript, Turn

Messages = list[dict[str, str]]
_LAYERS_OF_ENCODING = 2
ROLES = {"human": "user", "ai": "assistant", "model": "assistant"} | {
    role: role for role in ("system", "developer", "user", "assistant")
}
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_REDACTED = ("__REDACTED__", "redacted-by-litellm")
_CALLS = ("tool_use", "tool_call", "function_call")
_RESULTS = ("tool_result", "tool_call_response", "function_call_output")


@dataclass(slots=True, kw_only=True)
class TraceEntry:
    #: For messages, such as "row 14".
    place: str
    id: str = ""
    #: As it was written. None if the format has no times.
    timestamp: Any = None
    #: What the user asked, where the trace has it apart from the messages.
    question: str | None = None
    messages: Messages = field(default_factory=list)
    output: str | None = None
    #: All of the conversation, in OpenAI's format.
    transcript: list[dict[str, Any]] = field(default_factory=list)
    context: tuple[str, ...] = ()
    latency_ms: float | None = None
    model: str | None = None
    #: Tags without a column, such as "billing" or "plan:pro".
    labels: Sequence[str] = ()
    #: Whatever else a mapping may name. Only what is named is stored.
    fields: Mapping[str, Any] = field(default_factory=dict)
    #: True for a row of our own table, whose other columns are all variables.
    is_row: bool = False


@dataclass(frozen=True, slots=True)
class Skip:
    place: str
    reason: str


def decoded(value: Any) -> Any:
    """Exports put JSON inside strings, sometimes twice."""
    for _ in range(_LAYERS_OF_ENCODING):
        if not (isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"')):
            break
        try:
            value = load_json(value)
        except ValueError:
            break
    return value


def decoded_object(value: Any) -> dict[str, Any]:
    found = decoded(value)
    return found if isinstance(found, dict) else {}


def decoded_list(value: Any) -> list[Any]:
    found = decoded(value)
    return found if isinstance(found, list) else [found] if found else []


def first_of(record: Mapping[str, Any], *names: str) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)


def messages_in(value: Any) -> Messages:
    """What a replay is sent. Tool calls and their results are left to `turns`."""
    value = decoded(value)
    if isinstance(value, dict):
        value = decoded(value.get("messages"))
    if not isinstance(value, list):
        return []
    turns = [each for each in value if isinstance(each, dict)]
    said = ((ROLES.get(str(first_of(turn, "role", "type"))), text_of(turn)) for turn in turns)
    return [{"role": role, "content": text} for role, text in said if role and text]


def without_reply(messages: Messages) -> Messages:
    """Up to the user's last turn."""
    asked = [position for position, turn in enumerate(messages) if turn["role"] == "user"]
    return messages[: asked[-1] + 1] if asked else []


def reply_in(value: Any) -> str | None:
    """The text of a reply. None if it is structured otherwise, or only calls a tool."""
    found = decoded(value)
    if isinstance(found, dict):
        if isinstance(choices := found.get("choices"), list) and choices:
            found = first_of(choices[0], "message", "text")
        elif found.get("object") == "response":
            found = found.get("output")
    if isinstance(found, dict) and "role" in found:
        found = [found]
    if isinstance(found, list):
        replies = [turn["content"] for turn in messages_in(found) if turn["role"] == "assistant"]
        return replies[-1] if replies else None
    return text_of(found) or None if isinstance(found, str) else None


def text_of(content: Any) -> str:
    """A text, a message, or a list of parts."""
    if isinstance(content, dict):
        return text_of(first_of(content, "content", "parts", "text"))
    if isinstance(content, list):
        parts = (p for p in content if not isinstance(p, dict) or p.get("type") in _TEXT_PARTS)
        return "\n".join(filter(None, map(text_of, parts)))
    return content if isinstance(content, str) and content not in _REDACTED else ""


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
