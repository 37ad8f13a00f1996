"""Asks the user's model for help, and reads the JSON that it sends back."""

import json
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, Self

from slicewatch._util.event_loop import all_of, wait_for
from slicewatch._util.texts import whole_characters
from slicewatch.model.budget import Budget
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.redaction import Redaction
from slicewatch.model.target import Request
from slicewatch.providers.failures import CallFailed, KeyRefused
from slicewatch.providers.pacing import RetryingCaller, WaitTooLong
from slicewatch.runs.plan import SuiteSource
from slicewatch.scorers.grading import without_reasoning
from slicewatch.store.caches import StoredJudgements
from slicewatch.store.database import Store
from slicewatch.targets.model import ModelSpec

#: What a target has for its own task, which would get in the way here.
_NOT_FOR_US = {
    "tools": None,
    "call_tool": None,
    "max_tokens": None,
    "temperature": None,
    "batch": None,
}


class Asker:
    def __init__(
        self, spec: ModelSpec, env: Environment, budget: Budget, job_of: Store | None = None
    ) -> None:
        """With `job_of`, a job that is resumed gets the replies that it has paid for."""
        self._spec, self._budget = spec.model_copy(update=_NOT_FOR_US), budget
        self._model, self._store, self._turns = self._spec.open(env), job_of, count()

    @classmethod
    def of(
        cls, source: SuiteSource, model: str, budget: Budget, job_of: Store | None = None
    ) -> Self:
        """`model` is one of the suite's targets, or PROVIDER/MODEL."""
        if not isinstance(spec := source.suite.target(model), ModelSpec):
            raise InputError(f'"{model}" is no model. Name one as PROVIDER/MODEL.')
        return cls(spec, source.env, budget, job_of)

    def ask_one(self, brief: str, question: str) -> str:
        """Raises InputError if the model can't be asked."""
        assert self._store
        paid, key = (
            StoredJudgements(self._store),
            digest([self._store.job, next(self._turns), question]),
        )
        if known := paid.get(key):
            return known[1]
        (reply,) = self.ask(brief, [question])
        if isinstance(reply, CallFailed):
            raise InputError(f"{self._model.model} could not be asked. {reply}")
        said = Redaction()(whole_characters(without_reasoning(reply)))
        paid.put({key: (0.0, said)})
        return str(said)

    def ask(self, brief: str, questions: Sequence[str]) -> list[str | CallFailed]:
        """All at once."""
        if not self._budget.allows(len(questions)):
            raise InputError(str(self._budget.refusal()))
        self._model.check([])
        try:
            return wait_for(self._ask_all(brief, questions))
        except (KeyRefused, WaitTooLong) as cause:
            raise InputError(str(cause)) from None

    async def _ask_all(self, brief: str, questions: Sequence[str]) -> list[str | CallFailed]:
        async with self._model.connect() as call:
            timeout = self._spec.timeout_of(self._model)
            caller = RetryingCaller(call, self._model.turn, timeout, self._spec.retries)

            async def ask(question: str) -> str | CallFailed:
                turns = [
                    {"role": "system", "content": brief},
                    {"role": "user", "content": question},
                ]
                self._budget.calls += 1
                try:
                    reply = await caller(Request("", 0, {}, turns))
                except KeyRefused:
                    raise
                except CallFailed as failure:
                    return failure
                self._budget.cost += reply.cost or 0
                return reply.output

            return await all_of(map(ask, questions))


def objects_in(reply: str) -> Iterator[dict[str, Any]]:
    """The whole JSON objects in it, also among prose. One that only wraps a list gives those."""
    text, decoder = without_reasoning(reply), json.JSONDecoder(strict=False)
    start = text.find("{")
    while start >= 0:
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            found, end = None, start + 1
        if found is not None:
            inner = next(iter(found.values())) if len(found) == 1 else None
            is_wrapped = isinstance(inner, list) and all(isinstance(each, dict) for each in inner)
            yield from inner if inner and is_wrapped else [found]
        start = text.find("{", end)
