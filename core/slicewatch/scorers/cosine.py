"""Scores how close an answer is to the expected one: in meaning, or in its words."""

import re
from collections import Counter
from typing import ClassVar, Literal

from slicewatch._util.texts import comparable
from slicewatch.model.case import right_texts
from slicewatch.model.defaults import STORAGE
from slicewatch.model.figures import figure
from slicewatch.model.redaction import Redaction, is_masked
from slicewatch.model.scorer import Answer, Bound, Score, Scorer, ScoringContext
from slicewatch.model.spec import Share
from slicewatch.scorers import local_models, nli
from slicewatch.scorers.tools import Tools

#: A word, or one character of a script that puts no spaces between its words.
_WORD = re.compile(r"[{0}]|[^\W{0}]+".format("\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"))


class Cosine(Scorer):
    """The answer is close in meaning to the expected one, and changes none of its facts."""

    is_slow: ClassVar[bool] = True
    type: Literal["cosine"] = "cosine"
    value: str | None = None
    model: str | None = None
    #: On, unless it is negated. The plain cosine sees the topic, and not the facts.
    facts: bool | None = None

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
        if self.facts:
            nli.load()

    async def score(self, answer: Answer, tools: Tools) -> Score:
        from slicewatch.scorers.facts import changed_fact  # its patterns are slow to compile

        if not answer.text.strip():
            return Score(0.0, "the answer is empty")
        wanted = [self.value] if self.value else right_texts(answer.expected)
        text, model = comparable(answer.text.strip()), tools.embedder(str(self.model))
        right = [comparable(each.strip()) for each in wanted]
        # Equal texts must reach a threshold of 1.
        cosines = [min(1.0, max(0.0, round(await model.similarity(text, e), 5))) for e in right]
        first_fact = None
        for cosine, expected in sorted(zip(cosines, right, strict=True), reverse=True):
            said = f"similarity {figure('task', cosine)}"
            is_close = cosine >= self.pass_mark
            if self.facts and is_close and (fact := await changed_fact(expected, text, tools)):
                first_fact = first_fact or Score(0.0, f"{said}, but it {fact}")
            elif is_close or not first_fact:
                return Score(cosine, f"{said} against a threshold of {100 * self.pass_mark:g}")
        assert first_fact
        return first_fact


class Overlap(Scorer):
    """The answer shares its words with the expected one (F1), and changes none of its facts."""

    type: Literal["overlap"] = "overlap"
    graded: bool = STORAGE["Overlap"]["graded"]
    threshold: Share = STORAGE["Overlap"]["threshold"]
    value: str | None = None

    def objection(self, expected: str, rubric: str) -> str | None:
        return self._needs(self.value or expected)

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted = [self.value] if self.value else right_texts(answer.expected)
        is_from_a_log = any(map(is_masked, wanted))
        text = comparable(Redaction(True)(answer.text) if is_from_a_log else answer.text)
        return max((_overlap(comparable(each), text) for each in wanted), key=lambda s: s.value)


def _overlap(expected: str, answer: str) -> Score:
    from slicewatch.scorers.facts import plainly_changed_fact

    then, now = (Counter(_WORD.findall(each.casefold())) for each in (expected, answer))
    words = then.total() + now.total()
    share = 2 * (then & now).total() / words if words else float(expected.strip() == answer.strip())
    said = f"word overlap {figure('task', share)}"
    if share > 0 and expected != answer and (fact := plainly_changed_fact(expected, answer)):
        return Score(0.0, f"{said}, but it {fact}")
    return Score(share, said)
