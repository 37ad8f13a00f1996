"""Scorers that compare text."""

import unicodedata
from typing import Literal

from slicewatch.model.case import right_texts
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score, Scorer
from slicewatch.scorers.tools import Tools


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
