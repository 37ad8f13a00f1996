"""Sends and times requests in a process of its own, so that no work of this one counts as latency.

Both ends of the pipe are here. `python -m` runs the far one, which ends when its input does.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

import aiohttp
from yarl import URL

from slicewatch.guest.calling import loop_on_a_thread
from slicewatch.providers import network
from slicewatch.providers.failures import CallFailed, Unavailable
from slicewatch.providers.transport import Response, send, session_by

_ENDED = "The process that sends the calls has ended."


class _Order(NamedTuple):
    route: network.Route
    method: str
    url: str
    headers: Mapping[str, str]
    content: bytes


class _Relay:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            # -P: a file in the working folder must not shadow a library.
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the run to act on
        )
        self._numbers = count()
        self._open: dict[int, Future[Response]] = {}
        self._writing = threading.Lock()
        self.has_ended = False
        threading.Thread(target=self._listen, daemon=True).start()

    async def ask(self, order: _Order) -> Response:
        number, outcome = next(self._numbers), Future[Response]()
        self._open[number] = outcome
        try:
            self._write(number, order)
            return await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            with suppress(Unavailable):
                self._write(number, None)
            raise
        finally:
            del self._open[number]

    def _write(self, number: int, order: _Order | None) -> None:
        with self._writing, suppress(OSError):
            if not self.has_ended:
                return _put(self._process.stdin, (number, order and tuple(order)))
        raise Unavailable(_ENDED)

    def _listen(self) -> None:
        for number, outcome in _messages(self._process.stdout):
            self._settle(number, outcome)
        self.has_ended = True
        for number in list(self._open):
            self._settle(number, Unavailable(_ENDED))
        self._process.wait()

    def _settle(self, number: int, outcome: Response | CallFailed) -> None:
        with suppress(KeyError, InvalidStateError):  # its caller has stopped waiting
            if isinstance(outcome, CallFailed):
                self._open[number].set_exception(outcome)
            else:
                self._open[number].set_result(outcome)


_starting = threading.Lock()
_relay: _Relay | None = None


def start() -> _Relay:
    """One serves all of a process's calls."""
    global _relay
    with _starting:
        if _relay is None or _relay.has_ended:
            _relay = _Relay()
        return _relay


async def relayed(method: str, url: str, headers: Mapping[str, str], content: bytes) -> Response:
    return await start().ask(_Order(network.route_to(url), method, url, headers, content))


def _put(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _messages(pipe: IO[bytes] | None) -> Iterator[Any]:
    assert pipe
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _serve() -> None:
    loop, answers = loop_on_a_thread(), SimpleQueue[object]()
    sessions: dict[network.Route, aiohttp.ClientSession] = {}
    under_way: dict[int, Future[None]] = {}

    async def carry_out(number: int, order: _Order) -> None:
        try:
            if order.route not in sessions:
                sessions[order.route] = session_by(order.route, {})
            # As it is, since its signature may cover the address.
            url, data = URL(order.url, encoded=True), order.content or None
            session = sessions[order.route]
            response = await send(session, order.method, url, headers=order.headers, data=data)
            headers = {name.lower(): value for name, value in response.headers.items()}
            answers.put((number, replace(response, headers=headers)))
        except CallFailed as failure:
            answers.put((number, failure))
        except Exception as error:  # its text may hold a key
            answers.put((number, CallFailed(f"The call can't be sent ({type(error).__name__}).")))

    def answer() -> None:
        with suppress(OSError):
            while True:
                _put(sys.stdout.buffer, answers.get())

    threading.Thread(target=answer, daemon=True).start()
    for number, order in _messages(sys.stdin.buffer):
        if order:
            work = asyncio.run_coroutine_threadsafe(carry_out(number, _Order(*order)), loop)
            under_way[number] = work
            work.add_done_callback(partial(under_way.pop, number))
        elif unwanted := under_way.get(number):
            unwanted.cancel()
    os._exit(0)  # calls that are still open have nobody to answer to


if __name__ == "__main__":
    _serve()
