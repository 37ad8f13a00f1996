"""Takes the score that came with a recorded output."""

from typing import Literal

from slicewatch.model.scorer import Answer, Score, Scorer, Unscored
from slicewatch.scorers.tools import Tools


class RecordedScore(Scorer):
    type: Literal["recorded"] = "recorded"

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        value = answer.recorded_scores.get(answer.dimension.lower())
        if value is None:
            return Unscored(f"the recorded row has no score:{answer.dimension}")
        return Score(value, f"recorded as {value:g}")
