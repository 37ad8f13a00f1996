"""Two answers side by side: the words that differ, or the step at which two transcripts part."""

import difflib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from slicewatch._util.texts import same_json
from slicewatch.model.figures import figure
from slicewatch.model.phrases import count
from slicewatch.model.transcript import (
    ToolCall,
    Transcript,
    Turn,
    is_more_than_an_answer,
    with_calls,
    words_of,
)

_FIRST, _LAST, _AROUND = 60, 30, 10
# The matcher takes quadratic time, and a page shows no more than this anyway.
_MOST_WORDS = 2_000


@dataclass(frozen=True)
class Step:
    """A turn's words, or one call with its result."""

    number: int
    role: str
    text: str
    figures: str = ""
    call: ToolCall | None = None
    #: Says how the other side differs here, at the first step where it does.
    parting: str = ""
    #: The steps before it that are not shown.
    skipped: int = 0

    @property
    def arguments(self) -> str:
        given = self.call.arguments if self.call else ""
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)

    @property
    def has_failed(self) -> bool:
        return bool(self.call and self.call.result and self.call.result.get("is_error"))


def steps_of(turns: Sequence[Turn]) -> list[Step]:
    """Empty for a plain answer, which needs no such view."""
    return _shortened(_all_steps([*turns])) if _has_steps([*turns]) else []


def paired_steps(
    baseline: Transcript, candidate: Transcript, names: Sequence[str] = ("Baseline", "Candidate")
) -> tuple[list[Step], list[Step]]:
    """Both are empty for plain answers.

    Wording differs between any two runs, so it counts only if all the calls agree.
    """
    if not (_has_steps(baseline) or _has_steps(candidate)):
        return [], []
    sides = _all_steps(baseline), _all_steps(candidate)
    calls = [[step for step in side if step.call] for side in sides]
    spoken = [[step for step in side if step.role in ("user", "assistant")] for side in sides]
    for then, now in (calls, spoken):
        pairs = enumerate(zip_longest(then, now))
        if (at := next((at for at, pair in pairs if not _agree(*pair)), None)) is not None:
            _mark(sides[0], then, at, names[1], now)
            _mark(sides[1], now, at, names[0], then)
            break
    return _shortened(sides[0]), _shortened(sides[1])


def _has_steps(turns: Transcript) -> bool:
    """An app's inner call names its model, and shows the prompt that it was really sent."""
    return is_more_than_an_answer(turns) or any("model" in turn for turn in turns)


def _all_steps(turns: Transcript) -> list[Step]:
    found: list[Step] = []
    for turn, calls in with_calls(turns):
        own = _figures(turn)
        if (text := words_of(turn)) or not calls:
            found.append(Step(len(found) + 1, turn["role"], text, own))
            own = ""
        for call in calls:
            result, took = (
                (words_of(call.result), _figures(call.result)) if call.result else ("", "")
            )
            figures = " · ".join(filter(None, [own, took and f"tool {took}"]))
            found.append(Step(len(found) + 1, "tool", result, figures, call))
            own = ""
    return found


def _figures(turn: Turn) -> str:
    tokens = int(turn.get("input_tokens", 0) + turn.get("output_tokens", 0))
    parts = (
        str(turn.get("model", ""))[:80],
        figure("latency", turn["latency_ms"]) if "latency_ms" in turn else "",
        count(tokens, "token") if tokens else "",
        figure("cost", turn["cost"]) if turn.get("cost") else "",
    )
    return " · ".join(filter(None, parts))


def _agree(one: Step | None, other: Step | None) -> bool:
    if one and other and one.call and other.call:
        return same_json(one.call.plain(), other.call.plain())
    return bool(one and other and (one.role, one.text) == (other.role, other.text))


def _mark(steps: list[Step], own: list[Step], at: int, other_side: str, others: list[Step]) -> None:
    """A side that has no such step is marked where it would have come."""
    theirs = others[at] if at < len(others) else None
    if at < len(own):
        place = own[at].number
    else:
        later = (s.number for s in steps[own[-1].number if own else 0 :] if s.role == "assistant")
        place = next(later, len(steps))
    mine = own[at].call if at < len(own) else None
    if theirs and theirs.call:
        otherwise = " otherwise" * bool(mine and mine.name == theirs.call.name)
        said = f"calls {theirs.call.name}{otherwise}"
    else:
        said = "says something else" if theirs else "makes no further call" if mine else "has ended"
    if steps:
        steps[place - 1] = replace(
            steps[place - 1], parting=f"They part here: {other_side} {said}."
        )


def _shortened(steps: list[Step]) -> list[Step]:
    """A long one keeps its start, its end, and the steps around a parting."""
    marked = [step.number for step in steps if step.parting]
    kept = [
        step
        for step in steps
        if not _FIRST < step.number <= len(steps) - _LAST
        or any(abs(step.number - each) <= _AROUND for each in marked)
    ]
    before = [0, *(step.number for step in kept)]
    return [replace(s, skipped=s.number - n - 1) for s, n in zip(kept, before, strict=False)]


def word_diff(before: str, after: str) -> list[tuple[str, str]]:
    """Pieces of text, each marked "-" (only before), "+" (only after) or " "."""
    old, new = (re.findall(r"\s+|\w+|\W", text)[: 2 * _MOST_WORDS] for text in (before, after))
    pieces = []
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        str.isspace, old, new
    ).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        pieces += [(" ", added)] if change == "equal" else [("-", removed), ("+", added)]
    return [piece for piece in pieces if piece[1]]
