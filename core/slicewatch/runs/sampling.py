"""The sampling step: asks the target, many cases at once."""

import asyncio
from collections.abc import Iterator

from slicewatch.runs.plan import Plan
from slicewatch.runs.recorder import Recorder
from slicewatch.targets.base import Call, Request
from slicewatch.targets.failures import CallFailed, KeyRefused
from slicewatch.targets.retries import PatientCaller

_SECONDS_BETWEEN_LOOKS = 0.05


async def draw(plan: Plan, requests: Iterator[Request], recorder: Recorder) -> None:
    """Returns when every request has a sample, or when the recorder says to stop."""
    async with plan.target.connect() as call:
        caller = PatientCaller(call, plan.target.turn, plan.spec.timeout, plan.spec.retries)
        working = {
            asyncio.create_task(_work(caller, requests, recorder)) for _ in range(plan.concurrency)
        }
        workers = list(working)
        try:
            while working and not recorder.must_stop:
                ended, working = await asyncio.wait(
                    working, timeout=_SECONDS_BETWEEN_LOOKS, return_when=asyncio.FIRST_EXCEPTION
                )
                for worker in ended:
                    worker.result()
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)


async def _work(call: Call, requests: Iterator[Request], recorder: Recorder) -> None:
    for request in requests:
        try:
            recorder.add_reply(request, await call(request))
        except CallFailed as failure:
            recorder.add_error(request, str(failure))
            if isinstance(failure, KeyRefused):
                raise
        # A target that never waits would otherwise keep Ctrl-C and cancelling from being seen.
        await asyncio.sleep(0)
        while recorder.is_behind:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
