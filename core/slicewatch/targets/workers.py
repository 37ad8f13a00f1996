"""Calls users' functions in their own interpreter, where `guest/serving.py` serves them.

Many calls share a warm process. When that dies or freezes, they are asked again in ever smaller
groups, each in a process of its own, until the one that does it is alone.
"""

import asyncio
import atexit
import inspect
import json
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from slicewatch import guest
from slicewatch.guest import capture
from slicewatch.guest.calling import Described, Timed
from slicewatch.guest.serving import SECONDS_BETWEEN_BEATS
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import redact, secrets_in_environment
from slicewatch.model.target import State
from slicewatch.providers.failures import CallFailed
from slicewatch.providers.pacing import off_the_clock

# Python 2 reads this too, and can then say what is wrong.
_BOOT = """
import sys
if sys.version_info < (3, 9):
    sys.exit("This is Python %d.%d, and it takes 3.9 or later." % sys.version_info[:2])
del sys.path[:int(sys.path[0] == "")]
import importlib, types
sys.modules["_slicewatch"] = package = types.ModuleType("_slicewatch")
sign, package.__path__, sys.argv = sys.argv[2], sys.argv[1:2], sys.argv[:1]
importlib.import_module("_slicewatch.serving").main(sign)
"""
_GROUPS = 4
_SECONDS_TO_END, _SECONDS_TO_WARM, _SECONDS_IDLE = 2, 2, 300
#: In a sample's state here: the one that its functions see, pickled by them.
_PACKED = "packed"
Message = dict[str, Any]


@dataclass(frozen=True)
class Start:
    """Equal ones share their workers."""

    interpreter: Path
    folder: Path
    #: The first order, as JSON: the module, its sources, and where to look for others.
    order: str = field(repr=False)


class _Lost(Exception):
    """The process has gone, with this call and perhaps others under way."""

    def __init__(self, why: str, group: tuple[int, int] | None) -> None:
        super().__init__(why)
        #: None if this call was the only one.
        self.group = group


class _Worker:
    def __init__(self, start: Start, *, is_spare: bool) -> None:
        self._sign = secrets.token_hex(8)
        self._process = _spawn(start, self._sign)
        self._lock, self._numbers = threading.Lock(), count()
        self._orders: SimpleQueue[str | None] = SimpleQueue()
        self._last_words: deque[str] = deque(maxlen=3)
        self._heard_at = self._used_at = time.monotonic()
        self._is_spare, self._is_frozen = is_spare, False
        self._warm_at = 0.0 if is_spare else None
        self.started: Future[Message] = Future()
        self._waiting: dict[Any, tuple[Future[Message], Mapping[str, Any]]] = {}
        #: False once it takes no more calls. It ends after the last of those that it has.
        self.is_open = True
        self._orders.put(start.order)
        _running.add(self)
        self._printing = threading.Thread(target=self._pass_on_prints, daemon=True)
        for each in (self._write, self._read):
            threading.Thread(target=each, daemon=True).start()
        self._printing.start()

    def takes_a_call(self) -> bool:
        """The first goes alone, or all would count the app's lazy imports as their latency."""
        moment = time.monotonic()
        if not self.started.done():
            return moment - self._used_at > limits.IMPORT_SECONDS
        if self._warm_at is None:
            self._warm_at = moment + _SECONDS_TO_WARM
            return True
        return moment >= self._warm_at

    def send(self, order: Message, callbacks: Mapping[str, Any]) -> tuple[int, Future[Message]]:
        number, reply = next(self._numbers), Future[Message]()
        reply.set_running_or_notify_cancel()
        with self._lock:
            if not self.is_open:
                raise _Lost("", (self._process.pid, 0))
            self._waiting[number] = reply, callbacks
        line = json.dumps(order | {"id": number})
        self.started.add_done_callback(lambda _: self._orders.put(line))
        return number, reply

    async def call(self, order: Message, callbacks: Mapping[str, Any], patience: float) -> Message:
        number, reply = self.send(order, callbacks)
        waiting = asyncio.wrap_future(reply)
        try:
            while not (await asyncio.wait([waiting], timeout=SECONDS_BETWEEN_BEATS))[0]:
                is_silent = self.started.done() and time.monotonic() - self._heard_at > patience
                if is_silent and len(self._waiting) > 1:
                    self._is_frozen = True
                    self.kill()
            return waiting.result()
        except asyncio.CancelledError:  # it may hang for good, and only its process's end stops it
            self.is_open = False
            waiting.add_done_callback(asyncio.Future.exception)
            raise
        finally:
            self._warm_at = 0.0
            self.forget(number)

    def forget(self, number: int | None = None) -> None:
        with self._lock:
            self._waiting.pop(number, None)
            self._used_at = time.monotonic()
            if not self._waiting and (self._is_spare or not self.is_open):
                self.is_open = False
                self._orders.put(None)

    def retire(self) -> None:
        self.is_open = False
        self.forget()

    def _write(self) -> None:
        """On a thread, since a frozen worker reads nothing."""
        pipe = self._process.stdin
        assert pipe
        with suppress(OSError), pipe:
            while (line := self._orders.get()) is not None:
                pipe.write(f"{line}\n".encode())
                pipe.flush()
        self.kill(after=_SECONDS_TO_END)

    def kill(self, after: float = 0) -> None:
        """With whatever the app has started."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(after)
        with suppress(OSError, AttributeError):  # none is left, or this is Windows
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        _running.discard(self)

    def _read(self) -> None:
        pipe, sign = self._process.stdout, self._sign.encode()
        assert pipe
        threading.Thread(target=self._notice_its_end, daemon=True).start()
        with pipe:
            while line := pipe.readline(_LONGEST_LINE):
                if not line.startswith(sign):
                    continue  # printed before the guest had the pipe to itself
                self._heard_at = time.monotonic()
                if line.endswith(b"\n"):
                    self._take(json.loads(line.removeprefix(sign)))
                elif len(line) == _LONGEST_LINE:
                    self._last_words.append(f"It gave over {_LONGEST_LINE // limits.MIB} MiB.")
                    self.kill()

    def _take(self, message: Message) -> None:
        reply, callbacks = self._waiting.get(message.get("id"), (None, {}))
        if message.get("id") == "start":
            self.started.set_result(message)
            if "raised" in message:
                self._fail_all(lambda _: Described(*message["raised"]))
        elif "asks" in message:
            self._orders.put(json.dumps({"answers": message["asks"], **_asked(callbacks, message)}))
        elif reply:
            with self._lock:
                if self._waiting.pop(message["id"], None):
                    reply.set_result(message)
        elif not self._waiting and self._heard_at - self._used_at > _SECONDS_IDLE:
            self.retire()

    def _notice_its_end(self) -> None:
        """Not by the end of its pipe, which a child of the app's may keep open."""
        status = self._process.wait()
        self._printing.join(SECONDS_BETWEEN_BEATS)
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        why = f"its process ended with {how}. {one_line(' '.join(self._last_words), 400)}".strip()
        if not self.started.done():
            self.started.set_result({"raised": [why, ""]})
            self._fail_all(lambda _: Described(why, ""))
        is_alone = len(self._waiting) == 1 and not self._is_frozen
        self._fail_all(
            lambda at: _Lost(why, None if is_alone else (self._process.pid, at % _GROUPS))
        )

    def _fail_all(self, failure: Callable[[int], Exception]) -> None:
        with self._lock:
            self.is_open, lost, self._waiting = False, self._waiting, {}
        for at, (reply, _) in enumerate(lost.values()):
            reply.set_exception(failure(at))
        self._orders.put(None)

    def _pass_on_prints(self) -> None:
        pipe: IO[bytes] | None = self._process.stderr
        assert pipe
        with pipe:
            while line := pipe.readline(limits.MIB):
                text = redact(line.decode(errors="replace"), secrets_in_environment())
                self._last_words.append(text)
                with suppress(OSError, ValueError):
                    sys.stderr.write(text)


_LONGEST_LINE = 4 * limits.REPLY_BYTES


def _asked(callbacks: Mapping[str, Any], message: Message) -> Message:
    try:
        return {"value": callbacks[message["callback"]](*message["given"], **message["named"])}
    except Exception as error:
        return {"raised": str(error)}


def _spawn(start: Start, sign: str) -> subprocess.Popen[bytes]:
    own = ("SLICEWATCH_", "PYTHONHOME", "VIRTUAL_ENV")
    env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    env["PATH"] = f"{start.interpreter.parent}{os.pathsep}{env.get('PATH', '')}"
    home = str(Path(guest.__file__).parent)
    try:
        return subprocess.Popen(
            [start.interpreter, "-u", "-c", _BOOT, home, sign],
            cwd=start.folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # or Ctrl-C would look like a crash
        )
    except OSError as error:
        raise InputError(
            f"{start.interpreter} can't be started: {error.strerror}. Name the app's Python as "
            '"interpreter".'
        ) from None


_workers: dict[tuple[Start, tuple[int, int] | None], _Worker] = {}
_running: set[_Worker] = set()
_choosing = threading.Lock()


@atexit.register
def _end_all() -> None:
    for each in (left := list(_running)):
        each.retire()
    deadline = time.monotonic() + _SECONDS_TO_END
    for each in left:
        each.kill(after=max(0, deadline - time.monotonic()))


def _worker(start: Start, group: tuple[int, int] | None = None) -> _Worker | None:
    """None while there is no room for another spare one."""
    with _choosing:
        for key in [key for key, each in _workers.items() if not each.is_open]:
            del _workers[key]
        if (start, group) not in _workers:
            if group and sum(key[1] is not None for key in _workers) >= _GROUPS:
                return None
            _workers[start, group] = _Worker(start, is_spare=group is not None)
        return _workers[start, group]


def retire_all() -> None:
    """An app holds its data in memory, and that may be stale by the next job."""
    with _choosing:
        for each in _workers.values():
            each.retire()


def _checked(message: Message) -> Any:
    if "raised" in message:
        raise Described(*message["raised"])
    return message["value"]


def started(start: Start) -> tuple[list[str], list[str]]:
    """As `capture.instrument`. Raises Described if the module can't be imported."""
    worker = _worker(start)
    assert worker
    try:
        watched, unwatched = _checked(worker.started.result(limits.IMPORT_SECONDS))
    except TimeoutError:
        worker.retire()
        raise Described(f"it took over {limits.IMPORT_SECONDS} s", "") from None
    return watched, unwatched


def stand_in(start: Start, name: str, patience: float) -> Callable[..., Any]:
    """An async function with the real one's parameters. Raises Described if there is none."""
    worker = _worker(start)
    assert worker
    try:
        listed = _checked(worker.send({"function": name}, {})[1].result())
    except _Lost as lost:
        raise Described(str(lost), "") from None

    async def call(*given: Any, **named: Any) -> Timed:
        callbacks = {key: each for key, each in named.items() if callable(each)}
        states = {key: each for key, each in named.items() if isinstance(each, State)}
        order = {
            "function": name,
            "given": given,
            "named": {k: each for k, each in named.items() if k not in callbacks | states},
            "callbacks": [*callbacks],
            "states": {key: each.get(_PACKED) for key, each in states.items()},
        }
        reply = await _until_answered(start, order, callbacks, patience)
        value = _checked(reply)
        for key, packed in reply["states"].items():
            states[key][_PACKED] = packed
        if recording := capture.current():
            recording.received += reply["spans"]
            recording.is_incomplete |= reply["is_incomplete"]
        return Timed(value, reply["milliseconds"])

    call.__signature__ = inspect.Signature([_parameter(*each) for each in listed])  # type: ignore[attr-defined]
    return call


def _parameter(name: str, kind: Any, is_needed: bool, takes_text: bool) -> inspect.Parameter:
    empty = inspect.Parameter.empty
    default, annotation = empty if is_needed else None, str if takes_text else empty
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


async def _until_answered(
    start: Start, order: Message, callbacks: Mapping[str, Any], patience: float
) -> Message:
    group = None
    while True:
        with off_the_clock():
            while (worker := _worker(start, group)) is None or not worker.takes_a_call():
                await asyncio.sleep(SECONDS_BETWEEN_BEATS / 10)
        try:
            return await worker.call(order, callbacks, patience)
        except _Lost as lost:
            if (group := lost.group) is None:
                raise CallFailed(f"The call crashed: {lost}") from None
