"""A worker in the app's environment. It takes orders from `targets/workers.py`, as JSON lines."""

from __future__ import annotations

import asyncio
import base64
import json
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from . import capture, loading
from .calling import as_json, call_timed, described, loop_for_users, parameters_of, takes_text

SECONDS_BETWEEN_BEATS = 0.25


class _Server:
    def __init__(self, sign: str) -> None:
        # The pipes are ours. The app reads nothing, and what it prints goes to standard error.
        self._orders, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._sign, self._writing = sign, threading.Lock()
        self._asked: dict[int, Future[Any]] = {}
        self._numbers = count()
        self._tasks: set[Future[None]] = set()

    def serve(self) -> None:
        """The app is imported on the main thread, as it is used to."""
        start = json.loads(self._orders.readline())
        sources = {n: loading.Source(Path(p), t) for n, (p, t) in start["sources"].items()}
        imported = start["imported"]
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._module = loading.load(start["module"], sources, start["roots"])
            watched = capture.instrument(imported, sources)
        except BaseException as error:
            self._send({"id": "start", "raised": described(error)})
        else:
            self._send({"id": "start", "value": watched})
            loop_for_users().call_soon_threadsafe(self._beat)
        threading.Event().wait()

    def _listen(self) -> None:
        for line in self._orders:
            order = json.loads(line)
            if "answers" in order:
                self._asked.pop(order["answers"]).set_result(order)
            else:
                task = asyncio.run_coroutine_threadsafe(self._carry_out(order), loop_for_users())
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
        try:
            _flush_the_apps_spans()
        finally:  # whoever started us is gone, and neither a hung call nor a child may stay
            if hasattr(os, "killpg"):
                os.killpg(0, signal.SIGKILL)
            os._exit(0)

    def _beat(self) -> None:
        """It stops when a call blocks the event loop, or never lets go of the interpreter."""
        self._send({})
        loop_for_users().call_later(SECONDS_BETWEEN_BEATS, self._beat)

    async def _carry_out(self, order: dict[str, Any]) -> None:
        try:
            function = loading.function_in(self._module, order["function"])
            done = await self._call(function, order) if "given" in order else _signature(function)
            self._send({"id": order["id"], **done})
        except BaseException as error:
            self._send({"id": order["id"], "raised": described(error)})

    async def _call(self, function: Callable[..., Any], order: dict[str, Any]) -> dict[str, Any]:
        named = order["named"] | {n: partial(self._ask, order["id"], n) for n in order["callbacks"]}
        for name, packed in order["states"].items():  # only this environment ever unpickles them
            named[name] = pickle.loads(base64.b64decode(packed)) if packed else {}
        with capture.recording() as recording:
            value, milliseconds = await call_timed(partial(function, **named), *order["given"])
        return {
            "value": value,
            "milliseconds": milliseconds,
            "spans": recording.spans(),
            "is_incomplete": recording.is_incomplete,
            "states": {
                n: base64.b64encode(pickle.dumps(named[n])).decode() for n in order["states"]
            },
        }

    def _ask(self, call: int, name: str, /, *given: Any, **named: Any) -> Any:
        number = next(self._numbers)
        answer = self._asked.setdefault(number, Future())
        self._send({"id": call, "asks": number, "callback": name, "given": given, "named": named})
        if "raised" in answer.result():
            raise LookupError(answer.result()["raised"])
        return answer.result()["value"]

    def _send(self, message: dict[str, Any]) -> None:
        line = f"\n{self._sign}{json.dumps(message, default=as_json, skipkeys=True)}\n".encode()
        with self._writing:
            self._replies.write(line)
            self._replies.flush()


def _signature(function: Callable[..., Any]) -> dict[str, Any]:
    found = [
        [each.name, int(each.kind), each.default is each.empty, takes_text(each)]
        for each in parameters_of(function)
    ]
    return {"value": found}


def _flush_the_apps_spans() -> None:
    if trace := sys.modules.get("opentelemetry.trace"):
        getattr(trace.get_tracer_provider(), "force_flush", bool)()


def main(sign: str) -> None:
    _Server(sign).serve()
