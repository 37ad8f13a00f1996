"""A target's reply from what it reports, and from the turns that it took."""

import json
from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from numbers import Integral, Real
from typing import Any

from slicewatch._util.texts import is_longer_than
from slicewatch.formats.turns import reply_in, reported_turns
from slicewatch.guest.calling import as_json
from slicewatch.model import limits, transcript
from slicewatch.model.phrases import listing, one_line
from slicewatch.model.target import Reply
from slicewatch.model.transcript import FIGURES, ToolCall, Transcript, Turn
from slicewatch.providers.failures import CallFailed

_OURS = (*FIGURES, "is_error")
_USUAL_ANSWERS = ("answer", "result", "response", "text", "content", "reply", "output_text")


def reported(who: str, fields: Mapping[str, Any], latency_ms: float | None) -> Reply:
    """`fields` are an output or a transcript, and any of a context, tool calls and figures."""
    check_length(who, dict(fields))
    turns, flaw = _transcript(fields.get("messages"), fields.get("tool_calls"))
    if len(turns) > limits.TURNS:
        raise CallFailed(f"{who} gave {len(turns):,} turns, over the limit of {limits.TURNS:,}.")
    output, context = fields.get("output"), fields.get("context") or ()
    output = transcript.last_answer(turns) if output is None else output
    if output is None and (flaw or turns):
        said = flaw or "the assistant has no turn"
        raise CallFailed(f'{who} gave no "output", and its "messages" hold none: {said}.')
    chunks = chunks_in(context)
    # A classifier's answer may be one of NumPy's texts or whole numbers.
    if not isinstance(output, str | Integral):
        given = [name for name in fields if name != "output"]
        what = f"the fields {listing(given, 5)}" if given else type(output).__name__
        raise CallFailed(
            f'{who} returned {what}. Return text, or {{"output": text}}, or name the path of its '
            'answer with "output".'
        )
    figures: dict[str, Any] = _totals(turns) | (
        {} if latency_ms is None else {"latency_ms": latency_ms}
    )
    for name in FIGURES:
        if (value := fields.get(name)) is not None:
            if not (isinstance(value, Real) and 0 <= float(value) < 2**31):
                raise CallFailed(f'{who} returned a "{name}" that is not 0 or more.')
            figures[name] = int(float(value)) if name.endswith("tokens") else float(value)
    details = {"unreadable": flaw} if flaw else {}
    return Reply(
        str(output), context=tuple(chunks), messages=turns or None, details=details, **figures
    )


def fields_in(who: str, returned: Any, output: str | None, context: str | None) -> dict[str, Any]:
    """Of what a function returns. `output` and `context` are dotted paths into that."""
    is_an_object = isinstance(returned, Enum) or any(
        hasattr(returned, n) for n in ("model_dump", "__dataclass_fields__", "response")
    )
    if output or context or is_an_object:
        returned = json.loads(json.dumps(returned, default=as_json, skipkeys=True))
    fields = dict(returned) if isinstance(returned, Mapping) else {"output": returned}
    if fields.keys().isdisjoint(["output", "messages"]):
        named = (fields[name] for name in _USUAL_ANSWERS if isinstance(fields.get(name), str))
        fields["output"] = next(named, None) or reply_in(fields)
    for setting, path in (("output", output), ("context", context)):
        try:
            fields |= {setting: follow(returned, path.split("."))} if path else {}
        except (LookupError, TypeError, ValueError):
            raise CallFailed(
                f'What {who} returned has no "{path}". Correct "{setting}". It was: '
                + one_line(json.dumps(returned, ensure_ascii=False), 300)
            ) from None
    if output and not isinstance(fields["output"], str | None):
        fields["output"] = as_text(fields["output"])
    return fields | ({"context": chunks_in(fields["context"])} if context else {})


def chunks_in(context: Any) -> list[str]:
    chunks = context if isinstance(context, list | tuple) else [context] if context else []
    return [as_text(json.loads(json.dumps(each, default=as_json))) for each in chunks]


def follow(value: Any, steps: list[str]) -> Any:
    """A number picks an item of a list. A name on a list picks that field of every item."""
    if not steps:
        return value
    if isinstance(value, list) and not steps[0].isdecimal():
        return [follow(item, steps) for item in value]
    return follow(value[int(steps[0]) if isinstance(value, list) else steps[0]], steps[1:])


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def check_length(who: str, said: Any) -> None:
    if is_longer_than(said, limits.SAMPLE_CHARACTERS):
        raise CallFailed(
            f"{who} gave over {limits.SAMPLE_CHARACTERS:,} characters, the limit for one answer "
            "with its transcript and context."
        )


def as_turns(reply: Reply) -> Transcript:
    """What it adds to a conversation. A lone turn takes the reply's figures as its own."""
    turns = list(reply.messages or ())
    asked = [at for at, turn in enumerate(turns) if turn["role"] == "user"]
    turns = transcript.of_sample([], turns[asked[-1] + 1 :] if asked else turns, reply.output)
    if len(turns) == 1:
        return [turns[0] | {n: v for n in FIGURES if (v := getattr(reply, n)) is not None}]
    return turns


def summed(last: Reply, turns: Transcript, **details: str) -> Reply:
    """The last reply of several steps, with all their turns, calls and figures."""
    calls = [call.plain() for call in transcript.calls_in(turns)]
    said = {**last.details, "tool_calls": calls, **details}
    return replace(last, messages=turns, details=said, **_totals(turns))


def sendable(turns: Transcript) -> Transcript:
    """Without what only we know, and without broken arguments, which providers refuse."""
    return [_mended({key: value for key, value in t.items() if key not in _OURS}) for t in turns]


def _mended(turn: Turn) -> Turn:
    def whole(written: dict[str, Any]) -> dict[str, Any]:
        call = ToolCall.read(written)
        return (
            written if isinstance(call.arguments, dict) else replace(call, arguments={}).written()
        )

    return (
        turn | {"tool_calls": list(map(whole, turn["tool_calls"]))}
        if turn.get("tool_calls")
        else turn
    )


def _totals(turns: Transcript) -> dict[str, Any]:
    return {name: transcript.total(turns, name) for name in FIGURES}


def _transcript(messages: Any, calls: Any) -> tuple[Transcript, str | None]:
    """Other things under those names are the target's own business, until a scorer needs them."""
    try:
        turns = reported_turns(_as_json(messages))
        if calls and not transcript.calls_in(turns):
            written = _as_json([{"role": "assistant", "content": None, "tool_calls": _read(calls)}])
            ends_in_words = bool(turns) and turns[-1]["role"] == "assistant"
            turns.insert(len(turns) - ends_in_words, reported_turns(written)[0])
    except (TypeError, ValueError, RecursionError) as flaw:
        return [], str(flaw)
    return turns, None


def _read(calls: Any) -> Any:
    return json.loads(calls) if isinstance(calls, str) else calls


def _as_json(value: Any) -> str:
    """An SDK's messages are pydantic models."""

    def plain(model: Any) -> Any:
        if not hasattr(model, "model_dump"):
            raise TypeError(f"a {type(model).__name__} is not JSON")
        return model.model_dump(mode="json", exclude_none=True)

    if not value or isinstance(value, str):
        return value or ""
    return json.dumps(value, allow_nan=False, default=plain)
