"""Transcripts: the turns of a case or a sample, in OpenAI's chat format."""

import json
from collections.abc import Mapping
from typing import Any

from slicewatch.model.phrases import one_line

Turn = dict[str, Any]
Transcript = list[Turn]
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def parse(written: str) -> list[Turn] | None:
    """None for plain text. Raises ValueError for what is meant as messages, but is none."""
    if not written.lstrip().startswith(("[", "{")):
        return None
    try:
        turns = json.loads(written, parse_constant=int)  # int("NaN") raises
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    if not isinstance(turns, list):
        raise ValueError("it is not a list")
    for number, turn in enumerate(turns, start=1):
        if flaw := _flaw(turn):
            raise ValueError(f"turn {number} {flaw}")
    return turns or None


def last_answer(turns: Transcript) -> str | None:
    """None unless the assistant has the last word. A call of a tool is no part of it."""
    if not turns or turns[-1]["role"] != "assistant":
        return None
    return text_of({"content": turns[-1].get("content")})


def of_sample(asked: Transcript, own: Transcript | None, output: str | None) -> Transcript:
    """A target that tells more than its answer gives `own`, with or without what it was asked."""
    turns = own if own and any(t["role"] == "user" for t in own) else [*asked, *(own or ())]
    is_told = output is None or (own and last_answer(turns) == output)
    return turns if is_told else [*turns, {"role": "assistant", "content": output}]


def text_of(turn: Mapping[str, Any]) -> str:
    """What a reader needs of a turn. A part that is no text is named by its type."""
    content = turn.get("content") or ""
    parts = (
        [content]
        if isinstance(content, str)
        else [
            part["text"] if isinstance(part.get("text"), str) else f"[{part['type']}]"
            for part in content
        ]
    )
    calls = turn.get("tool_calls") or turn.get("function_call")
    return "\n".join(filter(None, [*parts, calls and json.dumps(calls, ensure_ascii=False)]))


def _flaw(turn: Any) -> str | None:
    if not isinstance(turn, dict) or "role" not in turn:
        return 'has no "role"'
    if turn["role"] not in _ROLES:
        return f'has the role "{one_line(str(turn["role"]), 40)}", not one of {", ".join(_ROLES)}'
    content = turn.get("content")
    if content is None:
        return None if turn["role"] == "assistant" else 'has no "content"'
    are_parts = isinstance(content, list) and all(
        isinstance(p, dict) and "type" in p for p in content
    )
    return (
        None
        if isinstance(content, str) or are_parts
        else "has content that is neither text nor a list of parts"
    )
