"""Calls a sync or async function, and times it where it runs."""

from __future__ import annotations

import asyncio
import inspect
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class Timed(NamedTuple):
    """A function may return one itself, if it has timed the real work."""

    value: Any
    milliseconds: float


class Described(Exception):
    """Stands for an exception that could not be carried here. Its text is all that is known."""


def described(error: BaseException) -> tuple[str, str]:
    """Its type with its message, and the place where it was raised."""
    if isinstance(error, Described):
        return error.args[0], error.args[1]
    frames = traceback.extract_tb(error.__traceback__)
    place = next((frame for frame in reversed(frames) if frame.filename[0] != "<"), None)
    where = f" ({Path(place.filename).name}, line {place.lineno})" if place else ""
    return f"{type(error).__name__}: {error}", where


async def call_timed(function: Callable[..., Any], *arguments: Any) -> Timed:
    """A function that yields its answer is heard to its end."""
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        first = Timed(function(*arguments), 0.0)
    else:
        first = await _in_daemon_thread(function, arguments)
    if not (inspect.isawaitable(first.value) or inspect.isasyncgen(first.value)):
        return first
    work = _awaited(first.value)
    if asyncio.get_running_loop() is loop_for_users():
        rest = await work
    else:
        rest = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop_for_users()))
    if isinstance(rest.value, Timed):
        return rest.value
    return Timed(rest.value, first.milliseconds + rest.milliseconds)


def loop_on_a_thread() -> asyncio.AbstractEventLoop:
    """It runs until the process ends."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@cache
def loop_for_users() -> asyncio.AbstractEventLoop:
    """Apart from the run's, whose timeouts a coroutine that blocks would stop too."""
    return loop_on_a_thread()


async def _awaited(work: Any) -> Timed:
    started = time.perf_counter()
    try:
        value = await work if inspect.isawaitable(work) else work
        value = _joined([each async for each in value]) if inspect.isasyncgen(value) else value
        return Timed(value, (time.perf_counter() - started) * 1000)
    except Exception:
        raise
    except BaseException as error:
        # Before Python 3.11, a task does not say whether it is being cancelled.
        if getattr(asyncio.current_task(), "cancelling", bool)():
            raise  # the run's own timeout or end
        raise Described(*described(error)) from None


def _in_daemon_thread(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> asyncio.Future[Timed]:
    # Not an executor: its threads are joined at exit, so one hung call would hang the process.
    outcome: Future[Timed] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        started = time.perf_counter()
        try:
            value = function(*arguments)
            value = _joined(list(value)) if inspect.isgenerator(value) else value
            outcome.set_result(Timed(value, (time.perf_counter() - started) * 1000))
        except BaseException as error:
            # asyncio can't carry the likes of SystemExit, StopIteration and pytest.fail.
            ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
            outcome.set_exception(error if ordinary else Described(*described(error)))

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(outcome)


def _joined(pieces: list[Any]) -> Any:
    texts = [getattr(each, "content", each) for each in pieces if each is not None]
    return "".join(texts) if all(isinstance(each, str) for each in texts) else pieces


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return []
    return [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def takes_text(parameter: inspect.Parameter) -> bool:
    return parameter.annotation in (str, "str")


def as_json(value: Any) -> Any:
    """For `json.dumps`, of an SDK's models, dataclasses and NumPy's values."""
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "keys"):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if hasattr(value, "__dict__") and not callable(value):
        return {name: each for name, each in vars(value).items() if not name.startswith("_")}
    return str(value)
