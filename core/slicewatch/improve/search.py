"""Lets gepa search for a prompt, within a number of calls that it does not keep to by itself."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from slicewatch.improve import proposals
from slicewatch.model.attachments import briefly
from slicewatch.model.phrases import clip
from slicewatch.model.run import Sample
from slicewatch.model.suite import Suite
from slicewatch.runs.asking import Asker

_A_STEP, _MOST_UNUSABLE_IN_A_ROW, _EXCERPT = 6, 8, 1_500
#: Answers a prompt on these cases, and pays only for those that are new.
Ask = Callable[[str, Sequence[str]], Mapping[str, Sample]]


class _Ended(BaseException):
    """gepa logs any Exception, and goes on."""


class Search:
    """It is gepa's adapter. With the same answers it takes the same steps, so it can be resumed."""

    def __init__(self, suite: Suite, start: str, ask: Ask, writer: Asker, calls: int) -> None:
        self._suite, self._start, self._ask, self._writer = suite, start, ask, writer
        self._leaks, self._allowed = proposals.Leaks(suite, start), calls
        self._asked: set[tuple[str, str]] = set()
        self._judging: list[str] = []
        self._scores: dict[str, float] = {}
        self._failure: Exception | None = None
        self.proposed = self.unusable = self.leaking = self._in_a_row = 0

    @property
    def calls(self) -> int:
        return len(self._asked) + self.proposed

    def best(self, teaching: list[str], judging: list[str]) -> str:
        from gepa.api import optimize

        self._judging = judging
        with suppress(_Ended):
            optimize(
                {"prompt": self._start},
                teaching,
                judging,
                adapter=self,  # type: ignore[arg-type]
                reflection_minibatch_size=min(_A_STEP, len(teaching)),
                max_metric_calls=20 * self._allowed,  # it counts answers that are known, too
                logger=self,
            )
        if self._failure:
            raise self._failure
        return max(self._scores, key=self._scores.__getitem__, default=self._start)

    def log(self, message: str) -> None:
        """It would print users' texts."""

    def evaluate(
        self, batch: list[str], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        from gepa.core.adapter import EvaluationBatch

        prompt = candidate["prompt"]
        new = {(prompt, case) for case in batch} - self._asked
        found = self._paying(len(new), lambda: self._ask(prompt, batch))
        self._asked |= new
        samples = [found[case] for case in batch]
        scores = list(map(score_of, samples))
        if {*batch} == {*self._judging}:
            self._scores[prompt] = fmean(scores)
        return EvaluationBatch(batch, scores, samples if capture_traces else None)

    def make_reflective_dataset(self, _: object, batch: Any, __: object) -> dict[str, Any]:
        return {"prompt": list(map(self._example, batch.trajectories))}

    def propose_new_texts(
        self, candidate: dict[str, str], dataset: Mapping[str, Any], _: object
    ) -> dict[str, str]:
        """One that can't be used leaves the prompt as it is, which costs nothing more."""
        asked = json.dumps(candidate | {"examples": dataset["prompt"]}, ensure_ascii=False)
        reply = self._paying(1, lambda: self._writer.ask_one(proposals.BRIEF, asked))
        prompt = proposals.prompt_in(reply, candidate["prompt"])
        is_leaking = bool(prompt and self._leaks.are_in(prompt))
        self.proposed, self.leaking = self.proposed + 1, self.leaking + is_leaking
        self.unusable += prompt is None
        is_new = prompt and not is_leaking and all(prompt != each for each, _ in self._asked)
        self._in_a_row = 0 if is_new else self._in_a_row + 1
        if self._in_a_row >= _MOST_UNUSABLE_IN_A_ROW:
            raise _Ended
        return {"prompt": prompt} if prompt and not is_leaking else candidate

    def _paying(self, calls: int, work: Callable[[], Any]) -> Any:
        if self.calls + calls > self._allowed:
            raise _Ended
        try:
            return work()
        except Exception as failure:
            self._failure = failure
            raise _Ended from None

    def _example(self, sample: Sample) -> dict[str, str]:
        case = self._suite.by_id[sample.case]
        failed = (sample.reasons.get(name) or name for name, ok in sample.passes.items() if not ok)
        texts = {"input": case.text, "expected": case.expected, "answer": sample.output or ""}
        texts["feedback"] = sample.error or "; ".join(failed) or "right"
        return {name: clip(briefly(text), _EXCERPT) for name, text in texts.items() if text}


def score_of(sample: Sample) -> float:
    """A pass is whole. A near miss counts for something, so that the search has a slope."""
    values = [each or 0.0 for each in sample.scores.values()] or [0.0]
    return 1.0 if sample.outcome == "passed" else fmean(values) / 2
