"""Scorers that compare an answer with the expected text, class or number."""

import json
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Literal, Self

from pydantic import NonNegativeFloat, model_validator

from slicewatch.model import limits
from slicewatch.model.case import as_class, right_answers, right_texts
from slicewatch.model.defaults import STORAGE
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score, Scorer
from slicewatch.scorers.tools import Tools

# Digits that follow a Latin letter, as in H2O or GPT-4, belong to a name.
_NUMBER = re.compile(
    r"""(?P<minus>(?<![\w)])[-−][$€£]?)?
    (?<![A-Za-z_\d.])(?<![A-Za-z]-)
    (?:(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?)|(?P<plain>\d+(?:[.,]\d+)?|\.\d+))
    (?P<exponent>[eE][-+]?\d{1,3}(?!\d))?(?:/(?P<under>[1-9]\d*)(?![\d./]))?""",
    re.VERBOSE,
)
_MOST_DIGITS = 400


class _TextScorer(Scorer):
    value: str | None = None
    ignore_case: bool = False
    #: White space at the ends counts too.
    verbatim: bool = False

    def objection(self, expected: str, rubric: str) -> str | None:
        return self._needs(self.value or expected)

    def _wanted(self, answer: Answer) -> tuple[str, ...]:
        return (self.value,) if self.value else right_texts(answer.expected)

    def _comparable(self, text: str) -> str:
        text = text if self.verbatim else text.strip()
        # An accent is the same letter whether it is stored as one character or two.
        return unicodedata.normalize("NFC", text.casefold() if self.ignore_case else text)


class Exact(_TextScorer):
    type: Literal["exact"] = "exact"

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted, said = self._wanted(answer), self._comparable(answer.text)
        if same := next((each for each in wanted if self._comparable(each) == said), None):
            return Score(1.0, f'is "{one_line(same, 80)}"')
        return Score(0.0, f'is not "{one_line(wanted[-1], 80)}"')


class Contains(_TextScorer):
    type: Literal["contains"] = "contains"

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted, said = self._wanted(answer), self._comparable(answer.text)
        if found := next((each for each in wanted if self._comparable(each) in said), None):
            return Score(1.0, f'contains "{one_line(found, 80)}"')
        return Score(0.0, f'lacks "{one_line(wanted[-1], 80)}"')


class Label(Scorer):
    """The answer is the expected class, in any letter case. Each class is a slice."""

    type: Literal["label"] = "label"

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        if self.negate or not self.threshold:
            raise ValueError('a class is right or wrong. Remove "negate" and "threshold".')
        return self

    def objection(self, expected: str, rubric: str) -> str | None:
        if max(map(len, right_answers(expected))) > limits.NAME_CHARACTERS:
            return f"a class is over {limits.NAME_CHARACTERS} characters. Shorten it."
        return self._needs(expected)

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted = right_answers(answer.expected)
        said = one_line(answer.text, 80)
        if as_class(answer.text) in map(as_class, wanted):
            return Score(1.0, f'is "{said}"')
        return Score(0.0, f'is "{said}", not "{one_line(wanted[0], 80)}"')


class Number(Scorer):
    """The answer's last number is within `tolerance` of the expected one."""

    type: Literal["number"] = "number"
    tolerance: NonNegativeFloat = 0
    #: `tolerance` is a share of the expected number.
    relative: bool = False
    #: With "any", an answer could pass by listing many.
    which: Literal["last", "first", "any"] = STORAGE["Number"]["which"]

    def objection(self, expected: str, rubric: str) -> str | None:
        if _expected_numbers(expected):
            return None
        return f'the number scorer needs one number in "expected", not "{one_line(expected, 40)}".'

    async def score(self, answer: Answer, tools: Tools) -> Score:
        found, wanted = numbers_in(answer.text), _expected_numbers(answer.expected)
        if not found:
            return Score(0.0, "holds no number")
        found = {"last": found[-1:], "first": found[:1], "any": found}[self.which]
        tolerance = Decimal(str(self.tolerance))  # in floating point, 1.1 - 1 is over 0.1
        for said in found:
            for right in wanted:
                if abs(said - right) <= tolerance * (abs(right) if self.relative else 1):
                    return Score(1.0, f"gives {said:.12g}")
        return Score(0.0, f"gives {found[-1]:.12g}, not {wanted[0]:.12g}")


def numbers_in(text: str) -> list[Decimal]:
    """1,234.5 has a thousands comma, 3,5 a decimal one, and 1/2 is a half."""
    return [
        Decimal(
            "-" * bool(found["minus"])
            + ((found["grouped"] or "").replace(",", "") or found["plain"].replace(",", "."))
            + (found["exponent"] or "")
        )
        / Decimal(found["under"] or 1)
        for found in _NUMBER.finditer(text)
        if len(found[0]) <= _MOST_DIGITS
    ]


def _expected_numbers(expected: str) -> list[Decimal]:
    """Empty unless each of the right answers holds just one."""
    listed = [expected]
    if expected.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            listed = list(map(str, json.loads(expected, parse_float=str)))
    found = list(map(numbers_in, listed))
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else []
