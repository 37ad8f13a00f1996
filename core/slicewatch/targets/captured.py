"""What an app's spans add to its reply: inner calls, retrieved chunks, tokens and cost."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from slicewatch._util.texts import is_longer_than
from slicewatch.formats.otlp import read_span
from slicewatch.formats.spans import Span, steps_among, transcript_of
from slicewatch.model import limits
from slicewatch.model.target import Price, Reply
from slicewatch.model.transcript import CAPTURED, Transcript, calls_in
from slicewatch.providers.prices import listed_price

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
_UNPLACED = "it called a model on a thread that serves several samples"


def with_spans(
    reply: Reply,
    written: Iterable[Mapping[str, Any]],
    price: Price | None,
    told: Container[str] = (),
    *,
    is_incomplete: bool = False,
) -> Reply:
    """What the app has told itself stands, but for a figure that its spans show to be too low.

    `told` is the fields that it has given, also the empty ones.
    """
    try:
        steps = steps_among([read_span(each) for each in written])
        # One that failed has neither, and was not paid for.
        steps = [e for e in steps if not e.is_model_call or e.usage.figures() or e.output or e.said]
        calls = [each for each in steps if each.is_model_call]
        for call in calls:
            call.cost = cost_of(call, price)
        turns = transcript_of(steps, with_every_prompt=True)
    except _MALFORMED:
        return unreadable(reply, "its spans are in no known shape", told)
    if len(turns) > limits.TURNS or is_longer_than(turns, limits.SAMPLE_CHARACTERS):
        reply, turns = (
            unreadable(reply, "its inner calls are over the limit for a transcript", told),
            [],
        )
    if is_incomplete:
        reply = unreadable(reply, _UNPLACED, told)
    elif calls:
        reply = replace(reply, **_figures(reply, calls))
    return _with_steps(reply, steps, turns, told) if steps else reply


def unreadable(reply: Reply, why: str, told: Container[str] = ()) -> Reply:
    """Its calls are then not known, and not none."""
    is_told = reply.messages or "tool_calls" in told
    return reply if is_told else replace(reply, details={"unreadable": why, **reply.details})


def _with_steps(reply: Reply, steps: list[Span], turns: Transcript, told: Container[str]) -> Reply:
    models = [each.model for each in steps if each.is_model_call and each.model]
    chunks = {
        c: names for each in steps for c, names in zip(each.context, each.sources, strict=True)
    }
    has_no_context = "context" not in told and not any(e.is_retrieval for e in steps)
    details = {
        CAPTURED: turns,
        "inner_models": list(dict.fromkeys(models)),
        "served_model": models and models[-1],
        "tool_calls": not reply.messages and [call.plain() for call in calls_in(turns)],
        "sources": not reply.context and any(chunks.values()) and list(chunks.values()),
        "prompt_is_context": bool(turns) and has_no_context and not reply.context,
    }
    known = {name: value for name, value in details.items() if value}
    return replace(
        reply, context=reply.context or tuple(chunks), details={**reply.details, **known}
    )


def _figures(reply: Reply, calls: list[Span]) -> dict[str, Any]:
    columns: dict[str, list[Any]] = {
        "input_tokens": [each.usage.input_tokens for each in calls],
        "output_tokens": [each.usage.output_tokens for each in calls],
        "cost": [each.cost for each in calls],
    }
    known = {name: sum(each) for name, each in columns.items() if None not in each}
    return {name: max(n, getattr(reply, name) or 0) for name, n in known.items() if n < 2**31}


def cost_of(call: Span, price: Price | None) -> float | None:
    is_priceable = len(call.usage.figures()) == 2
    return stated(call.cost) or (
        call.usage.cost_at(price or _listed(call)) if is_priceable else None
    )


def stated(cost: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(cost) if 0 < float(cost) < 2**31 else None
    return None


def _listed(call: Span) -> Price | None:
    names = filter(None, (call.model, call.asked_model))
    prices = (listed_price(who, str(name)) for name in names for who in (call.provider or "", ""))
    return next(filter(None, prices), None)
