"""What a Dask worker does for cluster.py. It has no store, and times each call itself."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from slicewatch.guest.calling import call_timed, loop_on_a_thread
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, SlicewatchError
from slicewatch.model.hashing import digest
from slicewatch.model.target import Call, Reply, Request, parse_target
from slicewatch.providers.failures import CallFailed, Unavailable
from slicewatch.targets.functions import function_at
from slicewatch.targets.user_code import describe

Result = TypeVar("Result")
_DIFFERS = "is not the same on a worker. Give every worker the suite's folder, at the same path."
_opening, _scoring = threading.Lock(), threading.Lock()
_open_lines: dict[str, tuple[Call, AsyncExitStack, float]] = {}
_functions: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Task:
    """Holds the arguments, which Dask would otherwise search for keys of its own."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def run(self) -> Any:
        try:
            return self.function(*self.arguments)
        except CallFailed as failure:
            return failure
        except SlicewatchError as error:
            return InputError(f"On a worker: {error}")


@dataclass(frozen=True)
class Line:
    """One command's connection to a target."""

    id: str
    spec: dict[str, Any]
    folder: Path
    identity: str


def call(line: Line, request: Request) -> Reply:
    from distributed import secede

    with _opening:
        if line.id not in _open_lines:
            _open_lines[line.id] = _open(line)
    ask, _, timeout = _open_lines[line.id]
    if "python" not in line.spec:
        secede()  # waiting for a server needs none of the worker's threads
    try:
        return _wait_for(asyncio.wait_for(ask(request), timeout))
    except TimeoutError:
        raise Unavailable(f"No answer within {timeout:g} s.") from None


def hang_up(line: Line) -> None:
    if opened := _open_lines.pop(line.id, None):
        asyncio.run_coroutine_threadsafe(opened[1].aclose(), _loop())


def score(
    reference: str, folder: Path, python: str | None, sources: Mapping[str, str], *arguments: Any
) -> tuple[Any, str | None]:
    """What a user's scoring function returns, or else what it raised. One call at a time."""
    with _scoring:
        if (name := digest([reference, str(folder), python, sources])) not in _functions:
            function = function_at(reference, folder, python)
            if function.sources != sources:
                raise InputError(f"{reference} {_DIFFERS}")
            _functions[name] = function.load()
        try:
            return _wait_for(call_timed(_functions[name], *arguments))[0], None
        except Exception as error:
            return None, describe(error)


def _open(line: Line) -> tuple[Call, AsyncExitStack, float]:
    spec, stack = parse_target(line.spec), AsyncExitStack()
    target = spec.open(Environment(line.folder))
    if digest(target.identity) != line.identity:
        raise InputError(f"{target.model} {_DIFFERS}")
    target.check([])
    return _wait_for(stack.enter_async_context(target.connect())), stack, spec.timeout_of(target)


def _wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Not the worker's own, whose chatter would count as latency."""
    return loop_on_a_thread()
