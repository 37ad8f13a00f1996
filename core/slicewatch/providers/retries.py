"""One sample's attempts: the time limit, retries and Retry-After."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from slicewatch.model import limits
from slicewatch.model.target import Call, Reply, Request
from slicewatch.providers.failures import RateLimited, Unavailable
from slicewatch.providers.window import Window

if TYPE_CHECKING:
    from tenacity import RetryCallState

_ATTEMPTS_WHEN_RATE_LIMITED = 7
# After this many samples in a row have used up their retries, the target is taken to be down.
_FAILURES_OF_AN_OUTAGE = 16
_RATE_LIMITED = "The provider is limiting the rate of calls, so they wait and are tried again."
_UNAVAILABLE = "The server can't be reached or answers with errors, so calls are tried again."
_log = logging.getLogger(__name__)


class WaitTooLong(Exception):
    """The server asked for a pause that nobody should sit through."""


class PatientCaller:
    """Shared by a run's workers, so that one 429 or Retry-After holds all of them back."""

    def __init__(
        self,
        call: Call,
        turn: Callable[[], AbstractAsyncContextManager[None]],
        timeout: float,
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
        self._failures_in_a_row = 0

    async def __call__(self, request: Request) -> Reply:
        try:
            reply = await self._attempt(request)
        except Unavailable as failure:
            reply = await self._retry(request, failure)
        self._failures_in_a_row = 0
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
            async with self._turn(), asyncio.timeout(self._timeout):
                return await self._call(request)
        except TimeoutError:
            self._on_trouble(f"A call got no answer within {self._timeout:g} s.")
            raise Unavailable(
                f"No answer within {self._timeout:g} s. If that is normal, raise the timeout."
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
