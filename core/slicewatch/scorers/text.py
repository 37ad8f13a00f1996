"""Scorers that compare text."""

import unicodedata
from typing import Literal

from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score, Scorer
from slicewatch.scorers.tools import Tools


class _TextScorer(Scorer):
    value: str | None = None
    ignore_case: bool = False

    def objection(self, expected: str, rubric: str) -> str | None:
        return self._needs(self.value or expected)

    def _comparable(self, text: str) -> str:
        # An accent is the same letter whether it is stored as one character or two.
        return unicodedata.normalize("NFC", text.casefold() if self.ignore_case else text).strip()


class Exact(_TextScorer):
    type: Literal["exact"] = "exact"

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted = self.value or answer.expected
        same = self._comparable(answer.text) == self._comparable(wanted)
        return Score(float(same), f'{"is" if same else "is not"} "{one_line(wanted, 80)}"')


class Contains(_TextScorer):
    type: Literal["contains"] = "contains"

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted = self.value or answer.expected
        found = self._comparable(wanted) in self._comparable(answer.text)
        return Score(float(found), f'{"contains" if found else "lacks"} "{one_line(wanted, 80)}"')
