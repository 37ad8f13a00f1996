"""Scorers that compare an answer with the expected text, class or number."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import regex
from pydantic import NonNegativeFloat, model_validator

from slicewatch._util.texts import comparable
from slicewatch.model import limits
from slicewatch.model.case import as_class, right_answers, right_texts
from slicewatch.model.defaults import STORAGE
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score, Scorer, Unscored
from slicewatch.scorers.tools import Tools

if TYPE_CHECKING:
    from slicewatch.scorers import numbers

#: Scripts that put no space between words, or, as Korean, none before a particle.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}\p{{Tibetan}}ー]]"
_INSIDE_A_WORD = regex.compile(
    rf"(?<={_LETTER})(?:_?[{_LETTER}\d]|['’]t\b)|(?<=[{_LETTER}\d]_)[{_LETTER}\d]|(?<=\d)\d"
    r"|(?<=\b[Nn]on-)\w|(?<=\b\p{Lu})(?:\+\+|#)",
    regex.VERSION1,
)

_TYPOGRAPHY = str.maketrans("’‘“”\u00a0\u202f", "''\"\"  ")
#: What a float's last digit can be off by, as in 0.30000000000000004.
_FLOAT_NOISE = Decimal("1e-15")


class _TextScorer(Scorer):
    is_binary: ClassVar[bool] = True
    value: str | None = None
    ignore_case: bool = False
    #: White space at the ends counts too.
    verbatim: bool = False

    def objection(self, expected: str, rubric: str) -> str | None:
        return self._needs(self.value or expected)

    def _wanted(self, answer: Answer) -> tuple[str, ...]:
        return (self.value,) if self.value else right_texts(answer.expected)

    def _comparable(self, text: str) -> str:
        return comparable(text if self.verbatim else text.strip(), ignore_case=self.ignore_case)


class Exact(_TextScorer):
    type: Literal["exact"] = "exact"

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted, said = self._wanted(answer), self._comparable(answer.text)
        if same := next((each for each in wanted if self._comparable(each) == said), None):
            return Score(1.0, f'is "{one_line(same, 80)}"')
        return Score(0.0, f'is not "{one_line(wanted[-1], 80)}"')


class Contains(_TextScorer):
    type: Literal["contains"] = "contains"
    #: "safe" is then not in "unsafe", nor "30" in "130" or "30.5". On, unless it is negated.
    whole_words: bool | None = None

    def _comparable(self, text: str) -> str:
        return super()._comparable(text if self.verbatim else text.translate(_TYPOGRAPHY))

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted, said = self._wanted(answer), self._comparable(answer.text)
        inside = [each for each in wanted if self._comparable(each) in said]
        for each in inside:
            if not self.whole_words or _holds_whole(said, self._comparable(each)):
                return Score(1.0, f'contains "{one_line(each, 80)}"')
        if inside:
            return Score(0.0, f'has "{one_line(inside[0], 80)}" only inside a word or number')
        return Score(0.0, f'lacks "{one_line(wanted[-1], 80)}"')


def _holds_whole(text: str, part: str) -> bool:
    from slicewatch.scorers.numbers import numbers_in  # its patterns are slow to compile

    own = numbers_in(part)
    every = numbers_in(text) if own else []
    starts = [each.start for each in every]

    def cuts_a_number(at: int, edge: Sequence["numbers.Number"]) -> bool:
        """Not where the number stays what it is, as 30 does in $30.00."""
        around = every[bisect_left(starts, at) - 1] if starts and starts[0] < at else None
        if around is None or around.end <= at or not edge:
            return False
        return around.value is None or around.value != edge[0].value

    return any(
        not any(_INSIDE_A_WORD.match(text, at) for at in found.span())
        and not cuts_a_number(found.start(), own[:1])
        and not cuts_a_number(found.end(), own[-1:])
        for found in regex.finditer(regex.escape(part), text, overlapped=True)
    )


class Label(Scorer):
    """The answer is the expected class, in any letter case. Each class is a slice."""

    is_binary: ClassVar[bool] = True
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

    is_binary: ClassVar[bool] = True
    revision: ClassVar[int] = 2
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

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        found, wanted = _given_numbers(answer.text), _expected_numbers(answer.expected)
        if not found:
            return Score(0.0, "holds no number")
        found = {"last": found[-1:], "first": found[:1], "any": found}[self.which]
        for each in found:
            if each.value is not None and self._is_near(each.value, wanted):
                return Score(1.0, f"gives {each.value:.12g}")
        for each in found:
            if any(self._is_near(other, wanted) for other in each.others):
                written = one_line(answer.text[each.start : each.end], 40)
                return Unscored(f'"{written}" can be read in several ways, and only one is right')
        last = found[-1]
        said = answer.text[last.start : last.end] if last.value is None else f"{last.value:.12g}"
        return Score(0.0, f"gives {one_line(said, 40)}, not {wanted[0]:.12g}")

    def _is_near(self, said: Decimal, wanted: Sequence[Decimal]) -> bool:
        tolerance = Decimal(str(self.tolerance))  # in floating point, 1.1 - 1 is over 0.1
        noise = 0 if said == said.to_integral_value() else abs(said) * _FLOAT_NOISE
        allowed = (tolerance * (abs(each) if self.relative else 1) + noise for each in wanted)
        return any(abs(said - each) <= most for each, most in zip(wanted, allowed, strict=True))


def _given_numbers(text: str) -> list["numbers.Number"]:
    """Words count only where they are all of the answer, since "no one knows" gives no number."""
    from slicewatch.scorers.numbers import numbers_in

    if found := numbers_in(text):
        return found
    spelled = numbers_in(text, spelled=True)
    rest = text[: spelled[0].start] + text[spelled[0].end :] if spelled else ""
    return [] if any(map(str.isalnum, rest)) else spelled


def _expected_numbers(expected: str) -> list[Decimal]:
    """Empty unless each of the right answers holds just one."""
    listed = [expected]
    if expected.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            listed = list(map(str, json.loads(expected, parse_float=str)))
    found = list(map(_given_numbers, listed))
    values = [each[0].value for each in found if len(each) == 1 and each[0].value is not None]
    return values if len(values) == len(found) else []
