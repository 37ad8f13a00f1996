"""The scorer of a classifier."""

from typing import Literal, Self

from pydantic import model_validator

from slicewatch.model import limits
from slicewatch.model.case import as_class, right_answers
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score, Scorer
from slicewatch.scorers.tools import Tools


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
