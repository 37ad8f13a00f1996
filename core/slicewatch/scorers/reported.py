"""Scorers of what came with an answer: its recorded score, or its time and price."""

from typing import ClassVar, Literal

from pydantic import NonNegativeFloat

from slicewatch.model.scorer import Answer, FractionalScorer, Score, Scorer, Unscored
from slicewatch.scorers.tools import Tools


class RecordedScore(FractionalScorer):
    type: Literal["recorded"] = "recorded"

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        value = answer.recorded_scores.get(answer.dimension.lower())
        if value is None:
            return Unscored(f"the recorded row has no score:{answer.dimension}")
        return Score(value, f"recorded as {value:g}")


class WithinUsage(Scorer):
    """Each answer comes within this time, and for this price in dollars."""

    reads_the_answer: ClassVar[bool] = False
    is_binary: ClassVar[bool] = True
    type: Literal["usage"] = "usage"
    max_latency_ms: NonNegativeFloat | None = None
    max_cost: NonNegativeFloat | None = None

    def objection(self, expected: str, rubric: str) -> str | None:
        if self.max_latency_ms is None and self.max_cost is None:
            return 'the usage scorer needs "max_latency_ms" or "max_cost".'
        return None

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        said, is_within = [], True
        for name, shown, figure, limit in (
            ("latency", "{:,.0f} ms", answer.latency_ms, self.max_latency_ms),
            ("cost", "${:g}", answer.cost, self.max_cost),
        ):
            if limit is None:
                continue
            if figure is None:
                return Unscored(f"the answer's {name} is not known")
            is_within &= figure <= limit
            how = "within" if figure <= limit else "over"
            said.append(f"takes {shown.format(figure)}, {how} {shown.format(limit)}")
        return Score(float(is_within), "; ".join(said))
