"""The one reader of turns: any SDK's, provider's or tracer's messages, in OpenAI's format."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from slicewatch._util.texts import load_json
from slicewatch.disk.tables.read import as_text
from slicewatch.model import transcript
from slicewatch.model.phrases import one_line
from slicewatch.model.transcript import ARGUMENT_KEYS, FIGURES, ToolCall, Transcript, Turn

Messages = list[dict[str, str]]
_LAYERS_OF_ENCODING = 2
_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant")},
    **{"human": "user", "ai": "assistant", "model": "assistant"},
    **{"request": "user", "response": "assistant"},  # Pydantic AI's
}
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal", "user-prompt")
_REDACTED = ("__REDACTED__", "redacted-by-litellm")
#: A part's type, or the key that holds it.
_CALL = re.compile(r"(\w+[_-])?(tool[_-]?(use|call)|function_?call)|\w+_call", re.I)
_RESULT = re.compile(
    r"(\w+[_-])?(tool[_-]?(result|return|error|call_response)|call_output|function_?response)", re.I
)
#: The AI SDK's parts for a page hold a call together with its result.
_CALL_WITH_RESULT = re.compile(r"tool-(.+)|dynamic-tool")
_OF_A_TOOL = re.compile("tool|function|call", re.I)
_IDS = ("tool_use_id", "toolUseId", "toolCallId", "tool_call_id", "call_id", "id")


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
    for name in names:
        if record.get(name) not in (None, ""):
            return record[name]
    return None


def text_of(content: Any) -> str:
    """Of a text, a message or a list of parts. Thoughts and remarks on the way are left out."""
    if isinstance(content, dict):
        is_aside = content.get("thought") is True or content.get("phase") == "commentary"
        return "" if is_aside else text_of(first_of(content, "content", "parts", "text", "refusal"))
    if isinstance(content, list):
        parts = (p for p in content if not isinstance(p, dict) or _kind(p) in _TEXT_PARTS)
        return "\n".join(filter(None, map(text_of, parts)))
    return content if isinstance(content, str) and content not in _REDACTED else ""


def messages_in(value: Any) -> Messages:
    """What a replay is sent. Tool calls and their results are left to `turns_in`."""
    value = decoded(value)
    if isinstance(value, dict):
        value = decoded(first_of(value, "messages", "contents", "new_message"))
        value = [{"role": "user", **value}] if isinstance(value, dict) else value
    turns = [_opened(e) for e in value if isinstance(e, dict)] if isinstance(value, list) else []
    said = ((_ROLES.get(_role(turn)), text_of(turn)) for turn in turns)
    return [{"role": role, "content": text} for role, text in said if role and text]


def without_reply(messages: Messages) -> Messages:
    """Up to the user's last turn."""
    asked = [position for position, turn in enumerate(messages) if turn["role"] == "user"]
    return messages[: asked[-1] + 1] if asked else []


def reply_in(value: Any) -> str | None:
    """The text of a reply. None if it is structured otherwise, or only calls a tool."""
    found = decoded(value)
    if isinstance(found, dict):
        if isinstance(choices := first_of(found, "choices", "candidates"), list) and choices:
            found = first_of(choices[0], "message", "content", "text")
        elif found.get("object") == "response":
            found = found.get("output")
        elif "role" in decoded_object(found.get("content")):  # an event of Google's ADK
            found = found["content"]
    if isinstance(found, dict) and "role" in found:
        found = [found]
    if isinstance(found, list):
        replies = [turn["content"] for turn in messages_in(found) if turn["role"] == "assistant"]
        return replies[-1] if replies else None
    return text_of(found) or None if isinstance(found, str) else None


def turns_in(value: Any, usual_role: str = "assistant") -> Transcript:
    """Of a request, a reply or a list of messages. A bare text is `usual_role`'s.

    Raises ValueError for what has to do with a tool, and is in no known shape.
    """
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


def logged_turns(asked: Any, said: Any = None) -> Transcript:
    """A request whose steps can't be read is still one, and has none."""
    with suppress(ValueError):
        return [*turns_in(asked, "user"), *turns_in(said)]
    return []


def reported_turns(written: str) -> Transcript:
    """A target's own account, in which nothing may be passed over. Raises ValueError."""
    turns: Transcript = []
    for number, message in enumerate(transcript.listed_in(written) or (), start=1):
        try:
            own = list(_turns(message, "")) if _is_of_another_format(message) else [message]
        except ValueError as flaw:
            raise ValueError(f"turn {number} {flaw}") from None
        for turn in own:
            transcript.check(turn, number)
        turns += own
    return turns


def call_of(name: Any, arguments: Any, call_id: Any) -> dict[str, Any]:
    plain = arguments if isinstance(arguments, str) else json.loads(as_text(arguments) or "{}")
    return ToolCall(str(name), plain, call_id and str(call_id)).written()


def result_of(content: Any, call_id: Any) -> Turn:
    if isinstance(content, dict) and content.get("type") in ("tool", "text", "json"):
        content = first_of(content, "content", "value", "text")
    text = text_of(content) if isinstance(content, list) else ""
    return {
        "role": "tool",
        "tool_call_id": call_id and str(call_id),
        "content": text or as_text(content),
    }


def _kind(part: Mapping[str, Any]) -> Any:
    return first_of(part, "type", "part_kind")


def _role(message: Mapping[str, Any]) -> str:
    return str(first_of(message, "role", "type", "kind") or "")


def _opened(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain stores a message inside an envelope."""
    inner = message.get("kwargs") if "lc" in message else message.get("data")
    return inner if isinstance(inner, dict) and {"type", "content"} <= inner.keys() else message


def _parts(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    content = first_of(message, "content", "parts")
    listed = [*(content if isinstance(content, list) else ()), *_invocations(message)]
    return [each for each in listed if isinstance(each, dict)]


def _invocations(message: Mapping[str, Any]) -> list[Any]:
    listed = () if message.get("parts") else decoded_list(message.get("toolInvocations"))
    return [{"type": "tool-invocation", "toolInvocation": each} for each in listed]


def _is_of_another_format(message: Any) -> bool:
    if not isinstance(message, dict):
        return False
    message = _opened(message)
    if message.get("role") not in transcript.ROLES:
        kind = _role(message)
        is_a_turn = kind in _ROLES and not message.keys().isdisjoint(["content", "parts"])
        return is_a_turn or kind == "reasoning" or bool(_OF_A_TOOL.search(kind))
    calls = (each for each in decoded_list(message.get("tool_calls")) if isinstance(each, dict))
    return (
        not message.keys().isdisjoint(["parts", "toolCalls", "phase"])
        or any("type" not in p or _OF_A_TOOL.search(str(p["type"])) for p in _parts(message))
        or any(not transcript.is_a_call(each) and _name_of(each) for each in calls)
    )


def _turns(message: dict[str, Any], usual_role: str) -> Iterator[Turn]:
    message = _opened(message)
    role, content = _role(message) or usual_role, first_of(message, "content", "parts")
    parts = [message, *_parts(message)]
    steps = [step for part in parts for step in _steps(part, is_inner=part is not message)]
    listed = decoded_list(first_of(message, "tool_calls", "toolCalls"))
    calls = [_call(each) for each in listed] or [each for each in steps if "function" in each]
    results = [each for each in steps if "role" in each]
    if role in ("tool", "function") and not results:
        results = [result_of(content, message.get("tool_call_id"))]
    text, figures = text_of(message), {n: message[n] for n in FIGURES if n in message}
    if calls:
        # Where a turn holds its results too, its words came after them.
        said = None if results else text or None
        yield {"role": "assistant", "content": said, "tool_calls": calls, **figures}
    yield from results
    if text and role in _ROLES and (results or not calls):
        yield {"role": _ROLES[role], "content": text, **({} if calls else figures)}


def _steps(part: dict[str, Any], *, is_inner: bool) -> Iterator[dict[str, Any]]:
    """The call and the result that a part holds, if it holds any."""
    keyed = (key for key, inner in part.items() if isinstance(inner, dict) and _is_a_step(key))
    key = next(keyed, None)
    kind, inner = key or str(_kind(part) or ""), part[key] if key else part
    if _RESULT.fullmatch(kind):
        said = first_of(inner, "content", "response", "result", "output", "error")
        yield result_of(said, first_of(inner, *_IDS))
    elif _CALL.fullmatch(kind):
        # A provider's own tool, such as "web_search_call", is named by its type.
        is_built_in = kind.endswith("_call") and not re.search("tool|function", kind)
        yield _call({"name": kind.removesuffix("_call")} | inner if is_built_in else inner)
    elif shown := _CALL_WITH_RESULT.fullmatch(kind):
        inner = inner.get("toolInvocation") or inner
        yield (call := _call({"name": None if "toolName" in inner else shown[1]} | inner))
        if (said := first_of(inner, "output", "result", "errorText")) is not None:
            yield result_of(said, call["id"])
    elif is_inner and (unknown := next(filter(_OF_A_TOOL.search, [kind] if kind else part), None)):
        raise ValueError(f'has a "{one_line(unknown, 40)}", which is no known kind of call')


def _is_a_step(key: str) -> bool:
    return bool(_CALL.fullmatch(key) or _RESULT.fullmatch(key))


def _name_of(call: Mapping[str, Any]) -> Any:
    return first_of(call, "name", "toolName", "tool_name", "function")


def _call(part: Any) -> dict[str, Any]:
    part = part if isinstance(part, dict) else {}
    inner = part["function"] if isinstance(part.get("function"), dict) else part
    if not isinstance(name := _name_of(inner), str):
        raise ValueError('has a tool call without a "name"')
    return call_of(name, first_of(inner, *ARGUMENT_KEYS, "action"), first_of(part, *_IDS))
