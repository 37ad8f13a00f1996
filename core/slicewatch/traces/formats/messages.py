"""Chat messages and replies, in the shapes that providers and tracing libraries give them."""

from typing import Any

from slicewatch.traces.formats.entry import Messages, decoded, first_of

ROLES = {"human": "user", "ai": "assistant", "model": "assistant"} | {
    role: role for role in ("system", "developer", "user", "assistant")
}
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_REDACTED = ("__REDACTED__", "redacted-by-litellm")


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
