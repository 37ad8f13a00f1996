"""A trace's transcript from its spans: each model call and each tool, in the order of time."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from slicewatch.model.transcript import Transcript, calls_in
from slicewatch.traces.formats.entry import decoded
from slicewatch.traces.formats.turns import call_of, result_of, turns_in

if TYPE_CHECKING:
    from slicewatch.traces.formats.spans import Span


def transcript_of(spans: Sequence["Span"]) -> Transcript:
    """`spans` are oldest first."""
    turns: Transcript = []
    for span in spans:
        if span.tool:
            _add_tool(turns, span)
        elif span.is_model_call:
            _add_model_call(turns, span)
    return turns


def _add_model_call(turns: Transcript, span: "Span") -> None:
    asked = turns_in(span.input if span.asked is None else span.asked, "user")
    if not turns:
        turns += asked
    else:  # what came since its last turn: results that had no span, and the user's next words
        own = [at for at, turn in enumerate(asked) if turn["role"] == "assistant"]
        news = asked[own[-1] + 1 :] if own else []
        waiting = [call.id for call in calls_in(turns) if call.result is None]
        turns += [
            t for t in news if t["role"] == "user" or (waiting and t.get("tool_call_id") in waiting)
        ]
    said = [
        t
        for t in turns_in(span.output if span.said is None else span.said)
        if t["role"] == "assistant"
    ]
    turns += [said[0] | _figures(span), *said[1:]] if said else []


def _add_tool(turns: Transcript, span: "Span") -> None:
    names = str(span.tool).split()  # a span may be named "running tool: NAME"
    waiting = [
        c for c in calls_in(turns) if c.result is None and c.name in (span.tool, *names[-1:])
    ]
    given = decoded(span.input)
    likeliest = sorted(waiting, key=lambda c: (c.id != span.call_id, c.arguments != given))
    call_id = likeliest[0].id if waiting else span.call_id or f"call_{len(turns)}"
    if not waiting:
        call = call_of(span.tool, given, call_id)
        turns.append({"role": "assistant", "content": None, "tool_calls": [call]})
    if span.output is not None:
        turns.append(result_of(span.output, call_id) | _figures(span))


def _figures(span: "Span") -> dict[str, Any]:
    took = {"latency_ms": (span.end - span.start) / timedelta(milliseconds=1)} if span.end else {}
    numbers = ((name, _number(value)) for name, value in {**took, **span.usage}.items())
    return {name: value for name, value in numbers if value is not None}


def _number(written: Any) -> float | None:
    try:
        value = float(written)
    except (TypeError, ValueError):
        return None
    return (int(value) if value.is_integer() else value) if 0 <= value < 2**31 else None
