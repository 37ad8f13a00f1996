"""Asks the user's model for help, and reads the JSON that it sends back."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from slicewatch._util.event_loop import all_of, wait_for
from slicewatch.model.budget import Budget
from slicewatch.model.errors import InputError
from slicewatch.model.target import Request
from slicewatch.providers.failures import CallFailed, KeyRefused
from slicewatch.providers.pacing import RetryingCaller, WaitTooLong
from slicewatch.runs.plan import SuiteSource
from slicewatch.scorers.grading import without_reasoning
from slicewatch.targets.model import ModelSpec

#: What a target has for its own task, which would get in the way here.
_NOT_FOR_US = {"tools": None, "call_tool": None, "max_tokens": None, "temperature": None}


class Asker:
    def __init__(self, source: SuiteSource, model: str, budget: Budget) -> None:
        """`model` is one of the suite's targets, or PROVIDER/MODEL."""
        if not isinstance(spec := source.suite.target(model), ModelSpec):
            raise InputError(f'"{model}" is no model. Name one as PROVIDER/MODEL.')
        self._spec, self._budget = spec.model_copy(update=_NOT_FOR_US), budget
        self._model = self._spec.open(source.env)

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
