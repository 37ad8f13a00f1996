"""Scores how close an answer's meaning is to the expected one."""

from typing import ClassVar, Literal

from slicewatch.model.case import right_texts
from slicewatch.model.scorer import Answer, Bound, Score, Scorer, ScoringContext
from slicewatch.scorers import local_models
from slicewatch.scorers.tools import Tools

BLIND_SPOTS = (
    'Cosine sees the topic, not the facts. It can pass "300 euros" for "30 euros" or a sentence '
    "for its negation, and fail a correct paraphrase. Add a contains or regex check for numbers "
    "and names, or use a judge."
)


class Cosine(Scorer):
    is_slow: ClassVar[bool] = True
    type: Literal["cosine"] = "cosine"
    value: str | None = None
    model: str | None = None

    def objection(self, expected: str, rubric: str) -> str | None:
        return self._needs(self.value or expected)

    def bind(self, setting: ScoringContext) -> Bound:
        model = self.model or setting.env.embedder or local_models.DEFAULT_MODEL
        _, identity = local_models.locate(model, setting.env.folder)
        return Bound(
            self.model_copy(update={"model": model}), self.document() | {"model": identity}
        )

    def check(self, setting: ScoringContext) -> None:
        local_models.load_embedder(*local_models.locate(str(self.model), setting.env.folder))

    async def score(self, answer: Answer, tools: Tools) -> Score:
        if not answer.text.strip():
            return Score(0.0, "the answer is empty")
        wanted = [self.value] if self.value else right_texts(answer.expected)
        model = tools.embedder(str(self.model))
        cosine = max([await model.similarity(answer.text.strip(), each.strip()) for each in wanted])
        similarity = min(1.0, max(0.0, round(cosine, 5)))  # equal texts must reach a threshold of 1
        return Score(
            similarity, f"similarity {similarity:.3f} against a threshold of {self.pass_mark:g}"
        )
