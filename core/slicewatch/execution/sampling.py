"""The sampling step: asks the target, many cases at once."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace

from slicewatch.execution.conversation import Conversation
from slicewatch.execution.plan import Plan
from slicewatch.execution.recorder import Recorder
from slicewatch.model.budget import Budget
from slicewatch.model.target import Call, Reply, Request
from slicewatch.providers.failures import CallFailed, KeyRefused
from slicewatch.providers.pacing import RetryingCaller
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
    async with _connected(plan) as call, AsyncExitStack() as stack:
        # Each step is tried again by itself, so that no tool is run twice.
        patient = RetryingCaller(call, plan.target.turn, timeout, plan.spec.retries, on_trouble)
        caller = plan.target.with_tools(_charged(patient, budget))
        if marker := plan.spec.answer_after:
            caller = _without_thoughts(caller, marker)
        if user := plan.user:
            speak = await stack.enter_async_context(user.connect(budget))
            caller = Conversation(caller, user.spec, speak, plan.spec.takes_messages)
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


def _charged(call: Call, budget: Budget) -> Call:
    async def charged(request: Request) -> Reply:
        budget.calls += 1
        reply = await call(request)
        budget.cost += reply.cost or 0
        return reply

    return charged


def _without_thoughts(call: Call, marker: str) -> Call:
    async def parted(request: Request) -> Reply:
        reply = await call(request)
        thoughts, found, answer = reply.output.rpartition(marker)
        details = {**reply.details, "reasoning": thoughts}
        return replace(reply, output=answer.lstrip(), details=details) if found else reply

    return parted


async def _work(
    call: Call, requests: Iterator[Request], recorder: Recorder, budget: Budget
) -> None:
    for request in requests:
        if not budget.allows(1):
            return  # the samples under way are paid for, so they are left to end
        try:
            recorder.add_reply(request, await call(request))
        except CallFailed as failure:
            recorder.add_error(request, str(failure), failure.transcript)
            if isinstance(failure, KeyRefused):
                raise
        # A target that never waits would otherwise keep Ctrl-C and cancelling from being seen.
        await asyncio.sleep(0)
        while recorder.is_behind:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
