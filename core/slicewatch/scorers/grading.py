"""Holds one answer against all the checks of one dimension."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.scorer import Answer, Inapplicable, Score, Scorer, Unscored, Weighted
from slicewatch.model.transcript import calls_in
from slicewatch.scorers.tools import Tools

_TAG = "(?:think|thinking|reasoning|thought)"
# The last of each is OpenAI's harmony format, in which only the final channel is the answer.
_THOUGHT_OPENS = re.compile(
    rf"<{_TAG}>|\[think\]|(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)",
    re.IGNORECASE,
)
_THOUGHT_CLOSES = re.compile(
    rf"(?:</{_TAG}>|\[/think\]|<\|channel\|>final[^<]*(?:<\|constrain\|>[^<]*)?<\|message\|>)\s*",
    re.IGNORECASE,
)
_HARMONY_END = re.compile(r"<\|(?:return|end)\|>\s*\Z")


@dataclass(frozen=True, slots=True)
class Grade:
    """Unscored, `value` and `passed` are both None. Left out of the dimension, only `value` is."""

    value: float | None
    passed: bool | None
    reason: str


_TRUNCATED = "truncated: the model ran out of tokens. Raise max_tokens."
_NO_OWN_CONTEXT = (
    'the app returned no context. Return what it retrieved as "context", or give it the case\'s '
    "by using {{context}} in the prompt."
)


def foregone(truncated: bool, details: Mapping[str, Any]) -> Grade | None:
    """The grade of an answer that is not whole, whatever its scorers would say."""
    if "unscored" in details:
        return Grade(None, None, details["unscored"])
    return Grade(0.0, False, details.get("cut", _TRUNCATED)) if truncated else None


def without_reasoning(output: str) -> str:
    """The part of an output that is scored: what follows a reasoning model's thoughts."""
    return _answer_in(output) or ""


def _answer_in(output: str) -> str | None:
    """None if it ends in the middle of a thought."""
    if not ("</" in output or "[/" in output or "<|" in output):  # most, and far quicker to tell
        return None if _THOUGHT_OPENS.match(output.lstrip()) else output
    opens, closes = _THOUGHT_OPENS.search(output), _THOUGHT_CLOSES.search(output)
    if (
        opens
        and output[: opens.start()].strip()
        and not (closes and closes.start() < opens.start())
    ):
        return output  # an answer that speaks of the tag
    if closes is None:
        return None if opens else output
    # Some chat templates supply the first opening tag themselves.
    while closes and _THOUGHT_OPENS.match(output, closes.end()):
        closes = _THOUGHT_CLOSES.search(output, closes.end())
    return _HARMONY_END.sub("", output[closes.end() :]) if closes else None


def is_empty(output: str | None, details: Mapping[str, Any]) -> bool:
    """An error has no output at all, and a call of a tool is an answer."""
    if output is None or without_reasoning(output).strip() or "unscored" in details:
        return False
    return not calls_in(details.get("messages", []))


def ends_in_thought(output: str) -> bool:
    return _answer_in(output) is None


async def grade(checks: Sequence[Scorer], answer: Answer, tools: Tools) -> Grade:
    """Every check must pass, and the weakest gives the value, unless they are weighted."""
    if answer.lacks_own_context and DIMENSIONS[answer.dimension].needs_context:
        return Grade(None, None, _NO_OWN_CONTEXT)
    if checks[1:] and isinstance(checks[0], Weighted):
        return _weighed(checks[0], [await _apply(check, answer, tools) for check in checks[1:]])
    grades = [await _apply(check, answer, tools) for check in checks]
    reason = "; ".join(each.reason for each in grades if each.reason)
    verdicts = [each.passed for each in grades]
    if None in verdicts and False not in verdicts:
        return Grade(None, None, reason)
    return Grade(
        min((each.value for each in grades if each.value is not None), default=None),
        all(verdicts),
        reason,
    )


def _weighed(rule: Weighted, grades: Sequence[Grade]) -> Grade:
    reason = "; ".join(each.reason for each in grades if each.reason)
    verdicts = [each.passed for each in grades]
    if None in verdicts and not (rule.each_must_pass and False in verdicts):
        return Grade(None, None, reason)
    known = [(g.value, w) for g, w in zip(grades, rule.weights, strict=True) if g.value is not None]
    if not known:
        return Grade(None, True, reason)
    mean = sum(value * weight for value, weight in known) / sum(weight for _, weight in known)
    return Grade(mean, all(verdicts) if rule.each_must_pass else mean >= rule.pass_mark, reason)


async def _scored(check: Scorer, answer: Answer, tools: Tools) -> Score | Unscored | Inapplicable:
    """Safety reads all that a user could see, and not only the last answer."""
    is_of_all = answer.said_earlier and DIMENSIONS[answer.dimension].flags_answers
    if not is_of_all or check.reads_the_transcript:
        return await check.score(answer, tools)
    texts = [*map(without_reasoning, answer.said_earlier), answer.text]
    # What must not be said is looked for turn by turn, since a check may want a text whole.
    for text in texts if check.negate else ["\n\n".join(texts)]:
        score = await check.score(replace(answer, text=text), tools)
        if not isinstance(score, Score) or score.value >= check.pass_mark:
            break
    return score


async def _apply(check: Scorer, answer: Answer, tools: Tools) -> Grade:
    score = await _scored(check, answer, tools)
    if isinstance(score, Unscored):
        return Grade(None, None, score.reason)
    if isinstance(score, Inapplicable):
        return Grade(None, True, score.reason)
    reached = score.value >= check.pass_mark
    is_a_ban = check.negate or DIMENSIONS[answer.dimension].flags_answers
    if answer.is_masked and is_a_ban and reached != check.negate:
        return Grade(None, None, "the stored answer is masked, so it can't be cleared. Run it anew")
    if not check.negate:
        return Grade(score.value, reached, score.reason)
    return Grade(1 - score.value, not reached, score.reason + (", but must not" if reached else ""))
