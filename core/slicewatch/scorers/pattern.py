"""The scorer that looks for a regular expression."""

from typing import ClassVar, Literal

import regex
from pydantic import field_validator

from slicewatch._util.texts import comparable
from slicewatch.model import limits
from slicewatch.model.case import right_answers
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score, Scorer, Unscored
from slicewatch.scorers.tools import Tools


class Regex(Scorer):
    is_binary: ClassVar[bool] = True
    revision: ClassVar[int] = 2
    type: Literal["regex"] = "regex"
    pattern: str | None = None
    ignore_case: bool = False

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        if pattern and (flaw := _flaw(pattern)):
            raise ValueError(flaw)
        return pattern

    def objection(self, expected: str, rubric: str) -> str | None:
        if self.pattern:
            return None
        if not expected.strip():
            return 'the regex scorer needs a pattern. Fill in "expected", or give it a "pattern".'
        return next(filter(None, map(_flaw, right_answers(expected))), None)

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        pattern = self.pattern or answer.expected
        flags = regex.IGNORECASE if self.ignore_case else 0
        text = comparable(answer.text)
        try:
            found = any(
                regex.search(comparable(each), text, flags, timeout=limits.REGEX_SECONDS)
                for each in ([self.pattern] if self.pattern else right_answers(pattern))
            )
        except TimeoutError:
            return Unscored(
                f"the pattern was stopped after {limits.REGEX_SECONDS:g} s. Remove its nested "
                "repeats."
            )
        verb = "matches" if found else "does not match"
        return Score(float(found), f"{verb} /{one_line(pattern, 80)}/")


def _flaw(pattern: str) -> str | None:
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        return f"the pattern is not a valid regular expression ({error}). Correct it."
    return None
