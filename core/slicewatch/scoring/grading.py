"""Holds one answer against all the checks of one dimension."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slicewatch.scoring.base import Answer, Scorer, Unscored
from slicewatch.scoring.tools import Tools

_LEADING_THOUGHT = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)\s*", re.DOTALL | re.I)


@dataclass(frozen=True, slots=True)
class Grade:
    """`value` and `passed` are None when the answer is unscored."""

    value: float | None
    passed: bool | None
    reason: str


TRUNCATED = Grade(0.0, False, "truncated: the model ran out of tokens. Raise max_tokens.")


def without_reasoning(output: str) -> str:
    """The part of an output that is scored: what follows a reasoning model's thoughts."""
    return _LEADING_THOUGHT.sub("", output)


async def grade(checks: Sequence[Scorer], answer: Answer, tools: Tools) -> Grade:
    """Every check must pass, and the weakest gives the value."""
    grades = [await _apply(check, answer, tools) for check in checks]
    reason = "; ".join(each.reason for each in grades if each.reason)
    verdicts = [each.passed for each in grades]
    if None in verdicts and False not in verdicts:
        return Grade(None, None, reason)
    return Grade(
        min(each.value for each in grades if each.value is not None), all(verdicts), reason
    )


async def _apply(check: Scorer, answer: Answer, tools: Tools) -> Grade:
    score = await check.score(answer, tools)
    if isinstance(score, Unscored):
        return Grade(None, None, score.reason)
    reached = score.value >= check.threshold
    if not check.negate:
        return Grade(score.value, reached, score.reason)
    return Grade(1 - score.value, not reached, score.reason + (", but must not" if reached else ""))
