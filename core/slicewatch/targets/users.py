"""Who takes the user's part in a conversation: a script, a function or a model."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

from slicewatch._util.texts import fill
from slicewatch.guest.calling import call_timed
from slicewatch.model import transcript
from slicewatch.model.budget import Budget
from slicewatch.model.environment import Environment
from slicewatch.model.spec import derived
from slicewatch.model.target import Request, UserSpec
from slicewatch.model.transcript import Transcript
from slicewatch.providers.failures import CallFailed, KeyRefused
from slicewatch.providers.pacing import RetryingCaller
from slicewatch.targets.functions import function_at
from slicewatch.targets.model import ModelSpec
from slicewatch.targets.user_code import describe, given_what_it_takes

#: Takes the conversation so far. Gives the user's next words, or None at its end.
Speak = Callable[[Request, Transcript], Awaitable[str | None]]

_DONE = "[done]"
_ENDINGS = (_DONE, "###STOP###")
_BRIEF = f"""\
You play a user who writes to an assistant. Stay in that part, and never act as the assistant. \
Write one short message at a time, and give only what you are asked for or need to say. Invent no \
facts. When your goal is reached, or plainly can't be, write {_DONE} and nothing else.

Your goal:
"""
_GREETING = {"role": "user", "content": "Hello. How can I help you?"}
_NOT_OF_THE_MODEL = {"script", "python", "goal", "max_turns"}


class UserFailed(Exception):
    """The sample then has no score. It is no error of the target's."""


class User:
    """Making one runs none of the suite's code."""

    def __init__(self, spec: UserSpec, env: Environment) -> None:
        self.spec = spec
        self._function = (
            function_at(spec.python, env.folder, env.interpreter) if spec.python else None
        )
        settings = spec.model_dump(exclude=_NOT_OF_THE_MODEL, exclude_unset=True)
        self.model = derived(ModelSpec, **settings).open(env) if spec.model else None
        self.identity: dict[str, Any] = spec.model_dump(
            include=_NOT_OF_THE_MODEL, exclude_none=True
        )
        if self._function:
            self.identity["sources"] = self._function.sources
        if self.model:
            self.identity |= {"model": self.model.identity, "brief": _BRIEF}

    def check(self) -> None:
        if self._function:
            self._function.load()
        if self.model:
            self.model.check([])

    @asynccontextmanager
    async def connect(self, budget: Budget) -> AsyncIterator[Speak]:
        if self.model is None:
            yield self._by_function
            return
        async with self.model.connect() as call:
            ask = RetryingCaller(call, self.model.turn, self.spec.timeout, self.spec.retries)

            async def by_model(request: Request, turns: Transcript) -> str | None:
                brief = {"role": "system", "content": _BRIEF + self._goal(request)}
                try:
                    reply = await ask(
                        Request("", 0, {}, [brief, _GREETING, *_from_its_side(turns)])
                    )
                except KeyRefused as refusal:
                    raise KeyRefused(f"The simulated user can't be asked. {refusal}") from None
                except CallFailed as failure:
                    raise UserFailed(str(failure)) from None
                budget.add_judge_call(reply.input_tokens, reply.output_tokens, reply.cost)
                if reply.truncated or not reply.output.strip():
                    raise UserFailed("its reply was empty or cut. Raise its max_tokens")
                return _unless_done(reply.output)

            yield by_model

    async def _by_function(self, request: Request, turns: Transcript) -> str | None:
        offered = {"variables": dict(request.variables), "goal": self._goal(request)}
        function = given_what_it_takes(self._loaded, 1, offered, then="variables")
        try:
            async with asyncio.timeout(self.spec.timeout) as limit:
                said, _ = await call_timed(function, _heard(turns))
        except Exception as error:
            late = f"no answer within {self.spec.timeout:g} s"
            raise UserFailed(late if limit.expired() else describe(error)) from None
        if not isinstance(said, str | None):
            raise UserFailed(f"it returned {type(said).__name__}. Return text, or None to end")
        return _unless_done(said or "")

    @cached_property
    def _loaded(self) -> Callable[..., Any]:
        assert self._function
        return self._function.load()

    def _goal(self, request: Request) -> str:
        return fill(self.spec.goal_template, request.variables)


def _heard(turns: Transcript) -> Transcript:
    """A user sees neither the instructions nor the tools."""
    said = ((turn["role"], transcript.words_of(turn)) for turn in turns)
    return [{"role": r, "content": text} for r, text in said if r in ("user", "assistant") and text]


def _from_its_side(turns: Transcript) -> Transcript:
    other = {"user": "assistant", "assistant": "user"}
    swapped = [turn | {"role": other[turn["role"]]} for turn in _heard(turns)]
    is_unanswered = bool(swapped) and swapped[-1]["role"] == "assistant"
    return swapped + [{"role": "user", "content": "(no answer)"}] * is_unanswered


def _unless_done(said: str) -> str | None:
    """Words beside the ending may be a last "yes, go ahead", which the target must still hear."""
    for ending in _ENDINGS:
        said = said.replace(ending, "")
    return said.strip() or None
