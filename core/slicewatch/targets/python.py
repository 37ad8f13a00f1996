"""A Python function as the target."""

import inspect
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from numbers import Integral, Real
from typing import Any

from slicewatch.model import transcript
from slicewatch.model.environment import Environment
from slicewatch.model.target import Call, Reference, Reply, Request, Target, TargetSpec
from slicewatch.model.transcript import Transcript
from slicewatch.providers.failures import CallFailed, Unavailable
from slicewatch.targets.functions import Function, function_at
from slicewatch.targets.user_code import call_timed, describe

#: What a function may report beside its output.
_FIGURES = {"latency_ms": float, "input_tokens": int, "output_tokens": int, "cost": float}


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
    def takes_retrieval(self) -> bool:
        try:
            return "retrieval" in inspect.signature(self._function.load()).parameters
        except ValueError:  # some built-in functions have no signature
            return False

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        function = self._function.load()
        if self.takes_retrieval:
            function = partial(function, retrieval=self._retrieval)

        async def call(request: Request) -> Reply:
            try:
                returned, latency_ms = await call_timed(function, dict(request.variables))
            except Exception as error:
                raise Unavailable(describe(error)) from None
            return self._reply(returned, latency_ms)

        yield call

    def _reply(self, returned: Any, latency_ms: float) -> Reply:
        fields = returned if isinstance(returned, Mapping) else {"output": returned}
        messages, context = self._transcript(fields.get("messages")), fields.get("context") or ()
        output = fields.get("output", transcript.last_answer(messages or []))
        output = _as_text(output)
        chunks = context if isinstance(context, list | tuple) else [context]
        if not isinstance(output, str) or not all(isinstance(chunk, str) for chunk in chunks):
            raise CallFailed(
                f"{self.model} returned {type(returned).__name__}. Return text, or "
                '{"output": text, "context": text or a list of texts}.'
            )
        figures: dict[str, Any] = {"latency_ms": latency_ms}
        for name, kind in _FIGURES.items():
            if (value := fields.get(name)) is not None:
                if not (isinstance(value, Real) and 0 <= float(value) < 2**31):
                    raise CallFailed(f'{self.model} returned a "{name}" that is not 0 or more.')
                figures[name] = kind(value)
        return Reply(output, context=tuple(chunks), messages=messages, **figures)

    def _transcript(self, returned: Any) -> Transcript | None:
        """None for anything else under that name, which is the function's own business."""
        try:
            written = json.dumps(returned, allow_nan=False) if returned else ""
            return transcript.parse(written)
        except (TypeError, ValueError, RecursionError):
            return None


def _as_text(output: Any) -> Any:
    """A classifier's answer may be one of NumPy's texts or whole numbers."""
    return str(output) if isinstance(output, str | Integral) else output
