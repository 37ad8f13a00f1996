"""When a call is made: the calls in flight, a provider's limits, and one sample's retries."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from slicewatch.model import limits
from slicewatch.model.budget import Budget
from slicewatch.model.environment import Provider
from slicewatch.model.target import Call, Reply, Request
from slicewatch.providers.failures import RateLimited, Unavailable

if TYPE_CHECKING:
    from tenacity import RetryCallState

_SECONDS_BETWEEN_TRIES, _SECONDS_TO_STARVE = 0.02, 5
_ATTEMPTS_WHEN_RATE_LIMITED = 7
_limit = ContextVar[tuple[asyncio.Timeout, float] | None]("limit", default=None)
# After this many samples in a row have used up their retries, the target is taken to be down.
_FAILURES_OF_AN_OUTAGE = 16
#: After this many in a row the work stops, since every further call would wait as long.
_TIMEOUTS_OF_A_HANG = 24
_RATE_LIMITED = "The provider is limiting the rate of calls, so they wait and are tried again."
_UNAVAILABLE = "The server can't be reached or answers with errors, so calls are tried again."
_log = logging.getLogger(__name__)


class Window:
    def __init__(self) -> None:
        self.size = math.inf
        self._in_flight = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> int:
        """Returns what `leave` needs."""
        while self._in_flight + 1 > self.size:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        self._in_flight += 1
        return self._cuts

    def leave(self, entered: int, *, limited: bool) -> None:
        if not limited:
            self.size += 1 / self.size  # one more for each full window of answers
        elif entered == self._cuts:  # the calls that were already out tell nothing new
            self.size = max(1, min(self.size, self._in_flight) / 2)
            self._cuts += 1
        self._in_flight -= 1
        room = self.size - self._in_flight
        while self._waiting and room >= 1:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                room -= 1


class Throttle:
    def __init__(self, provider: Provider, lock_folder: Path) -> None:
        self._provider = provider
        self._folder = lock_folder / f"provider-{provider.name}"
        self._slots = [FileLock(self._folder / f"{n}.lock") for n in range(provider.concurrency)]
        self._pace_lock = FileLock(self._folder / "pace.lock")
        self._spare = FileLock(self._folder / "spare.lock")
        self._hangs = False
        self._without_since: float | None = None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        while (slot := self._take_slot()) is None:
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        try:
            if self._provider.per_minute:
                while pause := self._start_or_pause(60 / self._provider.per_minute):
                    await asyncio.sleep(pause)
            yield
            self._hangs = False
        except TimeoutError:
            self._hangs = True
            raise
        finally:
            slot.release()

    def _take_slot(self) -> FileLock | None:
        """A model that has timed out leaves half to the others. One that gets none has a spare."""
        held = sum(slot.is_locked for slot in self._slots)
        if self._hangs and 2 * held >= len(self._slots):
            return None
        since = self._without_since = None if held else self._without_since or time.monotonic()
        is_starved = since is not None and time.monotonic() - since > _SECONDS_TO_STARVE
        for slot in (*self._slots, *[self._spare] * is_starved):
            if not slot.is_locked:
                with suppress(Timeout):
                    slot.acquire(blocking=False)
                    self._without_since = since if slot is self._spare else None
                    return slot
        return None

    def _start_or_pause(self, spacing: float) -> float:
        """Claims the next start and returns 0, or returns how long it is until then."""
        last_start = self._folder / "last-start"
        with self._pace_lock:
            elapsed = time.time() - (last_start.stat().st_mtime if last_start.exists() else 0)
            if abs(elapsed) < spacing:
                return spacing - elapsed
            last_start.touch()
            return 0


class CappedBatches:
    """What a batch costs is known only when it ends.

    So under a cap in dollars a few calls go first, and their mean cost says how many more fit.
    """

    def __init__(self, call: Call, budget: Budget, first: int) -> None:
        self._call, self._budget = call, budget
        self._first = asyncio.Semaphore(first)
        self._waiting, self._answers, self._paid = 0, 0, 0.0

    async def __call__(self, request: Request) -> Reply:
        """Raises CapReached."""
        if self._budget.max_cost is None:
            return await self._call(request)
        async with self._first:
            if not self._answers:
                return await self._made(request)
        if not self._budget.allows(0, (self._waiting + 1) * self._paid / self._answers):
            raise self._budget.refusal()
        return await self._made(request)

    async def _made(self, request: Request) -> Reply:
        self._waiting += 1
        try:
            reply = await self._call(request)
        finally:
            self._waiting -= 1
        self._answers, self._paid = self._answers + 1, self._paid + reply.paid
        return reply


class WaitTooLong(Exception):
    """The server hangs, or asked for a pause that nobody should sit through."""


class RetryingCaller:
    """Shared by a run's workers, so that one 429 or Retry-After holds all of them back."""

    def __init__(
        self,
        call: Call,
        turn: Callable[[], AbstractAsyncContextManager[None]],
        timeout: float | None,
        retries: int,
        on_trouble: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._on_trouble = on_trouble
        self._turn = turn
        self._call = call
        self._timeout = timeout
        self._retries = retries
        self._window = Window()
        self._not_before = 0.0
        self._failures_in_a_row = self._timeouts_in_a_row = 0

    async def __call__(self, request: Request) -> Reply:
        try:
            reply = await self._attempt(request)
        except Unavailable as failure:
            reply = await self._retry(request, failure)
        self._failures_in_a_row = self._timeouts_in_a_row = 0
        return reply

    async def _retry(self, request: Request, first_failure: Unavailable) -> Reply:
        """Only failures come here, since tenacity costs more CPU than the rest of a call."""
        from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential_jitter

        attempts = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            stop=self._give_up,
            wait=wait_exponential_jitter(multiplier=0.25, max=20, jitter=0.25),
            reraise=True,
        )
        try:
            async for attempt in attempts:
                with attempt:
                    if attempt.retry_state.attempt_number == 1:
                        raise first_failure
                    reply = await self._attempt(request)
        except Unavailable:
            self._failures_in_a_row += 1
            raise
        return reply

    async def _attempt(self, request: Request) -> Reply:
        entered, limited = await self._window.enter(), False
        try:
            while (pause := self._not_before - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            async with self._turn(), asyncio.timeout(self._timeout) as limit:
                outer = _limit.set((limit, self._timeout) if self._timeout else None)
                try:
                    return await self._call(request)
                finally:
                    _limit.reset(outer)
        except TimeoutError:
            self._timeouts_in_a_row += 1
            if self._timeouts_in_a_row >= _TIMEOUTS_OF_A_HANG:
                raise WaitTooLong(
                    f"{self._timeouts_in_a_row} calls in a row got no answer within "
                    f"{self._timeout or 0:g} s. See to the model, or raise the timeout."
                ) from None
            self._on_trouble(f"A call got no answer within {self._timeout or 0:g} s.")
            raise Unavailable(
                f"No answer within {self._timeout or 0:g} s. If that is normal, raise the timeout."
            ) from None
        except Unavailable as failure:
            _log.info("an attempt failed: %s", type(failure).__name__)  # its text may echo a key
            limited = isinstance(failure, RateLimited)
            self._on_trouble(_RATE_LIMITED if limited else _UNAVAILABLE)
            self._honour(failure)
            raise
        finally:
            self._window.leave(entered, limited=limited)

    def _honour(self, failure: Unavailable) -> None:
        if failure.retry_after is None:
            return
        if failure.retry_after > limits.RETRY_AFTER_SECONDS:
            raise WaitTooLong(
                f"The provider asks for a pause of {failure.retry_after:,.0f} seconds ({failure}). "
                "Wait that long."
            )
        self._not_before = max(self._not_before, time.monotonic() + failure.retry_after)

    def _give_up(self, state: "RetryCallState") -> bool:
        # In an outage each sample is tried once, so that the run ends soon and counts its errors.
        if self._retries == 0 or self._failures_in_a_row >= _FAILURES_OF_AN_OUTAGE:
            return True
        limited = state.outcome is not None and isinstance(state.outcome.exception(), RateLimited)
        allowed = max(self._retries + 1, _ATTEMPTS_WHEN_RATE_LIMITED if limited else 0)
        return state.attempt_number >= allowed


@contextmanager
def off_the_clock() -> Iterator[None]:
    """For a wait that is not this call's fault. Its timeout starts anew after it."""
    limit, seconds = _limit.get() or (None, 0)
    if limit:
        limit.reschedule(None)
    yield
    if limit:
        limit.reschedule(asyncio.get_running_loop().time() + seconds)
