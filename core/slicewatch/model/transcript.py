"""Transcripts: the turns of a case or a sample, in OpenAI's chat format."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from slicewatch._util.texts import TooDeep, load_json
from slicewatch.model.phrases import one_line

Turn = dict[str, Any]
Transcript = list[Turn]
#: In a sample's details: the turns of the calls that an app made inside, which no user saw.
CAPTURED = "captured"
#: What a turn may say of its own step.
FIGURES = ("latency_ms", "input_tokens", "output_tokens", "cost")
INSTRUCTING, _ANSWERING = ("system", "developer"), ("tool", "function")
#: As OpenAI, LangChain, Anthropic and Cohere name a call's arguments.
ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
ROLES = (*INSTRUCTING, "user", "assistant", *_ANSWERING)


def parse(written: str) -> list[Turn] | None:
    """None for plain text. Raises ValueError for what is meant as messages, but is none."""
    for number, turn in enumerate(turns := listed_in(written) or [], start=1):
        check(turn, number)
    return turns or None


def check(turn: Any, number: int) -> None:
    if flaw := _flaw(turn):
        raise ValueError(f"turn {number} {flaw}")


def listed_in(written: str) -> list[Any] | None:
    """The items of a JSON list, or None for plain text. Raises ValueError."""
    if not written.lstrip().startswith(("[", "{")):
        return None
    try:
        turns = load_json(written, parse_constant=int)  # int("NaN") raises
    except TooDeep:
        raise
    except ValueError:
        raise ValueError("it is not JSON") from None
    if not isinstance(turns, list):
        raise ValueError("it is not a list")
    return turns


def last_answer(turns: Transcript) -> str | None:
    """The assistant's last words, whoever spoke after them. None if it has no turn."""
    own = [words_of(turn) for turn in turns if turn["role"] == "assistant"]
    return next(filter(str.strip, reversed(own)), "") if own else None


def of_sample(asked: Transcript, own: Transcript | None, output: str | None) -> Transcript:
    """A target that tells more than its answer gives `own`, with or without what it was asked."""
    own = own or []
    if next((turn["role"] for turn in own if turn["role"] not in INSTRUCTING), None) == "user":
        is_instructed = own[0]["role"] in INSTRUCTING
        asked = [turn for turn in asked if turn["role"] in INSTRUCTING and not is_instructed]
    is_told = output is None or output in (last_answer(own), as_output(calls_in(own)) or None)
    return [*asked, *own] if is_told else [*asked, *own, {"role": "assistant", "content": output}]


def after(history: Transcript, turns: Transcript) -> Transcript:
    """The turns without the history that they may start by repeating."""
    then, now = ([t for t in each if t["role"] not in INSTRUCTING] for each in (history, turns))
    said = [[(t["role"], text_of(t)) for t in each[: len(then)]] for each in (then, now)]
    return now[len(then) :] if said[0] == said[1] else now


@dataclass(slots=True)
class ToolCall:
    name: str
    #: Text where they are not JSON.
    arguments: Any
    id: str | None = None
    #: The turn that answered it.
    result: Turn | None = None

    @classmethod
    def read(cls, written: Mapping[str, Any]) -> Self:
        """In OpenAI's shape, or just {name, arguments}."""
        inner = written.get("function") or written
        arguments = next((inner[key] for key in ARGUMENT_KEYS if key in inner), None)
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = load_json(arguments.strip() or "{}", parse_constant=int)
        return cls(inner["name"], {} if arguments is None else arguments, written.get("id"))

    def plain(self) -> dict[str, Any]:
        return {"name": self.name, "arguments": self.arguments}

    def written(self) -> dict[str, Any]:
        """In OpenAI's shape."""
        is_text = isinstance(self.arguments, str)
        text = self.arguments if is_text else json.dumps(self.arguments, ensure_ascii=False)
        return {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": text},
        }


def with_calls(turns: Transcript) -> list[tuple[Turn, list[ToolCall]]]:
    """Each turn with its calls. A result goes to its call, by id or else in order."""
    found: list[tuple[Turn, list[ToolCall]]] = []
    waiting: list[ToolCall] = []
    for turn in turns:
        if turn["role"] in _ANSWERING and waiting:
            at = next((n for n, c in enumerate(waiting) if c.id == turn.get("tool_call_id")), 0)
            waiting.pop(at).result = turn
        else:
            calls = list(map(ToolCall.read, _written_calls(turn)))
            waiting = list(calls) if calls else waiting
            found.append((turn, calls))
    return found


def calls_in(turns: Transcript) -> list[ToolCall]:
    return [call for _, calls in with_calls(turns) for call in calls]


def as_output(calls: Sequence[ToolCall]) -> str:
    """What a model's answer reads as, if it only calls tools."""
    return json.dumps([call.plain() for call in calls], ensure_ascii=False) if calls else ""


def is_more_than_an_answer(turns: Transcript) -> bool:
    own = [turn for turn in turns if turn["role"] == "assistant"]
    return len(own) > 1 or any(map(_written_calls, own))


def shown_in(turns: Transcript) -> tuple[str, ...]:
    """All that a model was given, and did not write itself."""
    given = (words_of(turn) for turn in turns if turn["role"] != "assistant")
    return tuple(dict.fromkeys(filter(None, given)))


def without_figures(turns: Transcript) -> Transcript:
    return [
        {key: value for key, value in t.items() if key not in (*FIGURES, "model")} for t in turns
    ]


def total(turns: Transcript, figure: str) -> float | None:
    """Over the target's turns. None unless each of the assistant's has it."""
    own = [turn for turn in turns if turn["role"] != "user" and figure in turn]
    lacks = any(turn["role"] == "assistant" and figure not in turn for turn in turns)
    return None if lacks or not own else sum(turn[figure] for turn in own)


def words_of(turn: Mapping[str, Any]) -> str:
    """Its text, without its calls."""
    return text_of({"content": turn.get("content")})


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


def is_a_call(written: Any) -> bool:
    inner = (written.get("function") or written) if isinstance(written, dict) else None
    return isinstance(inner, dict) and isinstance(inner.get("name"), str)


def _written_calls(turn: Turn) -> Any:
    return turn.get("tool_calls") or ([turn["function_call"]] if turn.get("function_call") else [])


def _flaw(turn: Any) -> str | None:
    if not isinstance(turn, dict) or "role" not in turn:
        return 'has no "role"'
    if turn["role"] not in ROLES:
        return f'has the role "{one_line(str(turn["role"]), 40)}", not one of {", ".join(ROLES)}'
    calls = _written_calls(turn)
    if not isinstance(calls, list) or not all(map(is_a_call, calls)):
        return 'has a tool call without a "name"'
    for name in FIGURES:
        if name in turn and not (type(turn[name]) in (int, float) and 0 <= turn[name] < 2**31):
            return f'has a "{name}" that is not 0 or more'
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
