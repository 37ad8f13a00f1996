"""The sampling step: asks the target, many cases at once."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, nullcontext

from slicewatch.execution.plan import Plan
from slicewatch.execution.recorder import Recorder
from slicewatch.model.budget import Budget
from slicewatch.model.target import Call, Request
from slicewatch.providers.failures import CallFailed, KeyRefused
from slicewatch.providers.retries import PatientCaller
from slicewatch.targets import cluster

_SECONDS_BETWEEN_LOOKS = 0.05


async def draw(
    plan: Plan,
    requests: Iterator[Request],
    recorder: Recorder,
    budget: Budget,
    on_trouble: Callable[[str], None],
) -> None:
    """Returns when every request has a sample, at the cap, or when the recorder says to stop."""
    budget = budget if plan.target.is_live else Budget()
    timeout = plan.spec.timeout_of(plan.target)
    async with _connected(plan) as call:
        caller = PatientCaller(call, plan.target.turn, timeout, plan.spec.retries, on_trouble)
        working = {
            asyncio.create_task(_work(caller, requests, recorder, budget))
            for _ in range(plan.concurrency)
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


@asynccontextmanager
async def _connected(plan: Plan) -> AsyncIterator[Call]:
    target, folder = plan.target, plan.source.env.folder
    async with (
        cluster.connected() if target.is_live else nullcontext() as workers,
        workers.connect(plan.spec, target, folder) if workers else target.connect() as call,
    ):
        yield call


async def _work(
    call: Call, requests: Iterator[Request], recorder: Recorder, budget: Budget
) -> None:
    for request in requests:
        if not budget.allows(1):
            return  # the calls in flight are paid for, so they are left to end
        budget.calls += 1
        try:
            reply = await call(request)
            budget.cost += reply.cost or 0
            recorder.add_reply(request, reply)
        except CallFailed as failure:
            recorder.add_error(request, str(failure))
            if isinstance(failure, KeyRefused):
                raise
        # A target that never waits would otherwise keep Ctrl-C and cancelling from being seen.
        await asyncio.sleep(0)
        while recorder.is_behind:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
