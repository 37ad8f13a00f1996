"""A Python function as the target."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from numbers import Real
from typing import Any

from slicewatch.targets.base import Call, Reply, Request, Target, TargetSpec
from slicewatch.targets.failures import CallFailed, Unavailable
from slicewatch.targets.providers import Site
from slicewatch.targets.user_code import Reference, UserFunction, call_timed, describe

#: What a function may report beside its output.
_FIGURES = {"latency_ms": float, "input_tokens": int, "output_tokens": int, "cost": float}


class PythonSpec(TargetSpec):
    python: Reference

    def open(self, site: Site) -> Target:
        return PythonTarget(UserFunction(self.python, site.folder))


class PythonTarget(Target):
    provider = "python"

    def __init__(self, function: UserFunction) -> None:
        self._function = function
        self.model = function.reference
        self.identity = {"kind": "python", "function": self.model, "sources": function.sources}

    def check(self, cases: Sequence[str]) -> None:
        self._function.load()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        function = self._function.load()

        async def call(request: Request) -> Reply:
            try:
                returned, latency_ms = await call_timed(function, dict(request.variables))
            except Exception as error:
                raise Unavailable(describe(error)) from None
            return self._reply(returned, latency_ms)

        yield call

    def _reply(self, returned: Any, latency_ms: float) -> Reply:
        fields = returned if isinstance(returned, Mapping) else {"output": returned}
        output, context = fields.get("output"), fields.get("context") or ()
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
        return Reply(output, context=tuple(chunks), **figures)
