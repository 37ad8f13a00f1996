"""A Python function as the target."""

import inspect
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from functools import partial
from typing import Any

from slicewatch.model.case import CONVERSATION
from slicewatch.model.environment import Environment
from slicewatch.model.target import Call, Reference, Reply, Request, Target, TargetSpec
from slicewatch.providers.failures import Unavailable
from slicewatch.targets.functions import Function, function_at
from slicewatch.targets.recording import Recording
from slicewatch.targets.replies import reported
from slicewatch.targets.user_code import call_timed, describe, parameters_of

_OF_A_CONVERSATION = ("messages", "state")


class PythonSpec(TargetSpec):
    python: Reference

    def open(self, env: Environment) -> Target:
        retrieval = self.retrieval.model_dump() if self.retrieval else None
        if retrieval and retrieval["index"]:
            retrieval["index"] = str(env.folder / retrieval["index"])
        return PythonTarget(function_at(self.python, env.folder), retrieval)


class PythonTarget(Target):
    provider = "python"

    def __init__(self, function: Function, retrieval: dict[str, Any] | None) -> None:
        self._function = function
        self._retrieval = retrieval
        self.model = function.label
        self.identity = {"kind": "python", "function": self.model, "sources": function.sources}

    def check(self, cases: Sequence[str]) -> None:
        self._function.load()

    @property
    def needs_threads(self) -> bool:
        return not inspect.iscoroutinefunction(self._function.load())

    @property
    def takes_retrieval(self) -> bool:
        return "retrieval" in self._parameters()

    @property
    def can_replay_tools(self) -> bool:
        return "call_tool" in self._parameters()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        function, taken = self._function.load(), self._parameters()

        async def call(request: Request) -> Reply:
            recording = Recording(request.recording) if request.recording else None
            offered: dict[str, Any] = {"retrieval": self._retrieval}
            offered |= {"call_tool": recording.answer} if recording else {}
            variables = dict(request.variables)
            if request.conversation:
                variables[CONVERSATION] = json.dumps(request.messages, ensure_ascii=False)
            # Outside a conversation, a default under these names is the function's own.
            if request.conversation or any(taken.get(name) for name in _OF_A_CONVERSATION):
                offered |= {"messages": deepcopy(request.messages), "state": request.state}
            given = {name: offered[name] for name in taken if name in offered}
            try:
                returned, latency_ms = await call_timed(
                    partial(function, **given) if given else function, variables
                )
            except Exception as error:
                if not (recording and recording.gap):
                    raise Unavailable(describe(error)) from None
            if recording and recording.gap:
                return Reply("", None, details={"unscored": recording.gap})
            fields = returned if isinstance(returned, Mapping) else {"output": returned}
            return reported(self.model, fields, latency_ms)

        yield call

    def _parameters(self) -> dict[str, bool]:
        """Those after the variables, each with whether it is needed."""
        return {p.name: p.default is p.empty for p in parameters_of(self._function.load())[1:]}
