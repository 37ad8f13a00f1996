"""Puts the spans of one trace together into the request that it served, with its transcript."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from slicewatch.disk.tables.read import as_text
from slicewatch.formats.entry import Feedback, Skip, TraceEntry
from slicewatch.formats.turns import (
    call_of,
    decoded,
    first_of,
    messages_in,
    reply_in,
    result_of,
    text_of,
    turns_in,
    without_reply,
)
from slicewatch.formats.usage import Usage
from slicewatch.model import limits
from slicewatch.model.transcript import Transcript, calls_in

#: How the id of a trace starts, if a run has asked an app for it.
OF_A_TEST = "511ce0a7c4"
_USUAL_QUESTIONS = ("input", "question", "query", "prompt")
_USUAL_ANSWERS = ("output", "answer", "result")
_DEEPEST = 100
Item = TraceEntry | Feedback | Skip


@dataclass(slots=True, kw_only=True, eq=False)
class Span:
    trace: str
    id: str = ""
    parent: str = ""
    #: The instrumentor that made it.
    scope: str = ""
    start: datetime
    end: datetime | None
    #: False for a span of the web server, the database and the like.
    is_ai: bool = True
    is_model_call: bool = False
    #: True for a tool, an embedding or a check, which has neither the question nor the answer.
    is_aside: bool = False
    #: True for a guardrail or an evaluator, and for whatever that has called.
    is_a_check: bool = False
    is_root: bool = False
    #: True for Langfuse's record of the whole trace.
    is_summary: bool = False
    input: Any = None
    output: Any = None
    #: The input and output with their tool calls, where those two have only the texts.
    asked: Any = None
    said: Any = None
    #: The name of the tool that it ran, and the call that asked for that.
    tool: str | None = None
    call_id: str | None = None
    usage: Usage = field(default_factory=Usage)
    #: As it was written.
    cost: Any = None
    context: tuple[str, ...] = ()
    #: For each chunk of the context, the ids and names that it goes by.
    sources: tuple[tuple[str, ...], ...] = ()
    is_retrieval: bool = False
    version: str | None = None
    error: str | None = None
    provider: str | None = None
    #: Where `model` is the one that answered.
    asked_model: str | None = None
    model: str | None = None
    labels: Sequence[str] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)


def assembled(items: Iterable[Span | Item]) -> Iterator[Item]:
    """A trace is taken to be whole once many others have had a span since its last."""
    waiting: dict[str, list[Span]] = {}
    for item in items:
        if not isinstance(item, Span):
            yield item
            continue
        waiting[item.trace] = waiting.pop(item.trace, [])
        waiting[item.trace].append(item)
        if len(waiting) > 2 * limits.OPEN_TRACES:
            for trace in list(waiting)[: limits.OPEN_TRACES]:
                yield _request(trace, waiting.pop(trace))
    yield from (_request(trace, spans) for trace, spans in waiting.items())


def steps_among(spans: Sequence[Span]) -> list[Span]:
    """Those of models, tools and their like, oldest first, and each call only once."""
    by_id = {span.id: span for span in spans if span.id}
    ai = sorted((span for span in spans if span.is_ai), key=lambda span: span.start)
    doubles: set[int] = set()
    for span in ai:
        for outer in _ancestors(span, by_id):
            if outer.is_a_check:  # its own calls are not the app's answer
                span.is_aside = span.is_a_check = True
            if span.tool and outer.tool and span.tool.split()[-1] == outer.tool.split()[-1]:
                doubles.add(id(span))
            elif span.is_model_call and outer.is_model_call:
                # The inner one is the call itself, unless only the outer one knows its tokens.
                is_blank = not span.usage.figures() and outer.usage.figures()
                doubles.add(id(span if is_blank else outer))
                if not (span.output or span.said):  # an SDK's own span keeps no text
                    span.input, span.output = outer.input, outer.output
                    span.asked, span.said = outer.asked, outer.said
                span.cost = span.cost or (outer.cost if outer.usage == span.usage else None)
    steps = [span for span in ai if id(span) not in doubles]
    return _without_twins(steps) if len({span.scope for span in steps}) > 1 else steps


def _ancestors(span: Span, by_id: Mapping[str, Span]) -> Iterator[Span]:
    for _ in range(_DEEPEST):
        if span.parent not in by_id or by_id[span.parent] is span:
            return
        yield (span := by_id[span.parent])


def _without_twins(steps: list[Span]) -> list[Span]:
    """A framework and the SDK under it may each record one call, with no link between them."""
    kept: list[Span] = []
    unpaired: list[Span] = []
    for span in steps:
        unpaired = [each for each in unpaired if each.end and each.end >= span.start]
        if twin := next((each for each in unpaired if _are_twins(each, span)), None):
            unpaired.remove(twin)
            kept[kept.index(twin)] = span if span.is_model_call else twin
        else:
            kept.append(span)
            unpaired += [span] if span.is_model_call or span.tool else []
    return kept


def _are_twins(first: Span, second: Span) -> bool:
    if first.scope == second.scope:
        return False
    if first.tool or second.tool:
        return first.tool == second.tool
    counts = first.usage.figures()
    return second.is_model_call and (not counts or counts == second.usage.figures())


def _request(trace: str, spans: list[Span]) -> TraceEntry | Skip:
    place = f"trace {trace}"
    if trace.startswith(OF_A_TEST):
        return Skip(place, "it is a request of a run, and not of a user")
    ai = steps_among(spans)
    if all(span.is_aside for span in ai):
        return Skip(place, "it has no model call")
    timed = [span for span in ai if span.end is not None]
    start = (timed or ai)[0].start
    end = max((span.end for span in timed if span.end), default=None)
    calls = [span for span in ai if span.is_model_call and not span.is_aside]
    # What wraps the whole request saw the user's own words, and the answer that they got.
    outer = [span for span in ai if span.is_summary]
    wrappers = [span for span in timed if not (span.is_model_call or span.is_aside)]
    # Another machine's clock can put a child before its root.
    outer += [s for s in wrappers if s.is_root or (s.start, s.end) == (start, end)]
    given = next((decoded(span.input) for span in outer if span.input), None)
    arguments = _arguments(given)
    messages = messages_in(given) or next(filter(None, map(_asked, calls)), [])
    return TraceEntry(
        place=place,
        id=trace,
        timestamp=start,
        question=_question(given, arguments),
        messages=without_reply(messages),
        output=_answer(outer, calls),
        transcript=_transcript([span for span in ai if not span.is_a_check]),
        context=tuple(dict.fromkeys(chunk for span in ai for chunk in span.context)),
        latency_ms=None if end is None else (end - start) / timedelta(milliseconds=1),
        model=next((span.model for span in reversed(calls) if span.model), None),
        version=next((span.version for span in spans if span.version), None),
        # A step that failed may have been tried again, so only the outermost or the last counts.
        error=next((span.error for span in outer or calls[-1:] if span.error), None),
        calls=[span for span in ai if span.is_model_call],
        labels=[label for span in spans for label in span.labels],
        fields={key: value for span in (*spans, *outer) for key, value in span.fields.items()}
        | arguments,
    )


def _transcript(spans: list[Span]) -> Transcript:
    """A trace whose steps are in no known shape is still a request with an answer."""
    try:
        return transcript_of(spans)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        return []


def _asked(call: Span) -> list[dict[str, str]]:
    given = decoded(call.input)
    if isinstance(given, str) and text_of(given):
        return [{"role": "user", "content": given}]
    return messages_in(given)


def _arguments(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        return {}
    named = given.get("kwargs")
    return named if "args" in given and isinstance(named, dict) else given


def _question(given: Any, arguments: dict[str, Any]) -> str | None:
    if isinstance(given, dict) and not messages_in(given):
        values = [*(given.get("args") or ()), *arguments.values()]
        given = values[0] if len(values) == 1 else first_of(arguments, *_USUAL_QUESTIONS)
    return text_of(given) or None if isinstance(given, str) else None


def _answer(outer: list[Span], calls: list[Span]) -> str | None:
    returned = [decoded(span.output) for span in outer if span.output]
    named = [first_of(each, *_USUAL_ANSWERS) for each in returned if isinstance(each, dict)]
    last_first = [span.output for span in reversed(calls)]
    if text := next(filter(None, map(reply_in, [*returned, *named, *last_first])), None):
        return text
    structured = [each for each in (*returned, *last_first) if each and each != "__REDACTED__"]
    return as_text(structured[0]) if structured else None


def transcript_of(spans: Sequence[Span], *, with_every_prompt: bool = False) -> Transcript:
    """`spans` are oldest first. A replay has no use for the prompts of an app's later calls."""
    turns: Transcript = []
    for span in spans:
        if span.tool:
            _add_tool(turns, span)
        elif span.is_model_call:
            _add_model_call(turns, span, with_every_prompt)
    return turns


def _add_model_call(turns: Transcript, span: Span, with_every_prompt: bool) -> None:
    asked = turns_in(span.input if span.asked is None else span.asked, "user")
    if not turns or (with_every_prompt and all(turn["role"] != "assistant" for turn in asked)):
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
    if with_every_prompt:  # its tokens count, also where its words were not recorded
        said = said or [{"role": "assistant", "content": None}]
        said[0] |= {"model": span.model} if span.model else {}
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
    numbers = (
        (name, _number(value))
        for name, value in {**took, **span.usage.figures(), "cost": span.cost}.items()
    )
    return {name: value for name, value in numbers if value is not None}


def _number(written: Any) -> float | None:
    try:
        value = float(written)
    except (TypeError, ValueError):
        return None
    return (int(value) if value.is_integer() else value) if 0 <= value < 2**31 else None
