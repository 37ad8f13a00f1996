"""The sampling step: asks the target, many cases at once, and stores what arrives."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from secrets import token_hex
from typing import Any, Self

from slicewatch._util.texts import whole_characters
from slicewatch.clock import now
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.case import CONVERSATION
from slicewatch.model.hashing import digest
from slicewatch.model.run import PENDING
from slicewatch.model.target import Call, Reply, Request, Target, UserSpec, added_up
from slicewatch.model.transcript import CAPTURED, INSTRUCTING, Transcript, calls_in
from slicewatch.providers.failures import CallFailed, KeyRefused
from slicewatch.providers.pacing import CappedBatches, RetryingCaller
from slicewatch.runs.late_spans import LateSpans
from slicewatch.runs.masked import Masker
from slicewatch.runs.plan import Plan
from slicewatch.scorers.grading import ends_in_thought
from slicewatch.store import jobs, samples
from slicewatch.store.database import Store
from slicewatch.targets import cluster
from slicewatch.targets.attachments import Attachments
from slicewatch.targets.http import TRACES
from slicewatch.targets.replies import as_turns, check_length, sendable
from slicewatch.targets.users import Speak, UserFailed

#: A write costs as much as ten calls, so they come less often once a run has got going.
_SECONDS_TO_A_WRITE, _SECONDS_BETWEEN_WRITES = 0.1, 0.5
_MOST_WAITING = 5_000
_TIMED_IN_A_SLICE = 20
_SECONDS_BETWEEN_LOOKS = 0.05


class Recorder:
    def __init__(
        self,
        store: Store,
        run: str,
        masker: Masker,
        on_stored: Callable[[int, int], None],
        on_batch: Callable[[list[dict[str, Any]]], None],
    ) -> None:
        """`on_stored` gets how many samples a write held, and how many of them are errors."""
        self._on_batch = on_batch
        self._store = store
        self._run = run
        self._masker = masker
        self._on_stored = on_stored
        self._waiting: deque[dict[str, Any]] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing)
        self._failure: Exception | None = None
        self.cancelled = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        if self._failure:
            raise self._failure

    @property
    def must_stop(self) -> bool:
        return self.cancelled or self._failure is not None

    @property
    def is_behind(self) -> bool:
        return len(self._waiting) > _MOST_WAITING

    def add_reply(self, request: Request, reply: Reply) -> None:
        extras = {name: getattr(reply, name) for name in ("context", "recorded_scores", "messages")}
        self._add(
            request,
            outcome=PENDING,
            output=whole_characters(reply.output),
            latency_ms=reply.latency_ms,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=reply.cost,
            truncated=reply.truncated or ends_in_thought(reply.output),
            details={**reply.details, **{name: value for name, value in extras.items() if value}},
        )

    def add_error(self, request: Request, error: str, turns: Transcript | None) -> None:
        details = {"messages": turns} if turns else {}
        self._add(request, outcome="error", error=whole_characters(error), details=details)

    def _add(self, request: Request, **values: Any) -> None:
        # One insert takes rows of one shape.
        blank = dict.fromkeys(
            ["output", "error", "latency_ms", "input_tokens", "output_tokens", "cost"]
        )
        key = {"run": self._run, "case_id": request.case, "repeat": request.repeat}
        self._waiting.append(
            {**key, **blank, "truncated": False, "details": {}, "created_at": now(), **values}
        )

    def _keep_writing(self) -> None:
        pause = _SECONDS_TO_A_WRITE
        try:
            while not self._closing.wait(pause):
                pause = min(2 * pause, _SECONDS_BETWEEN_WRITES)
                self._write()
                self.cancelled = jobs.is_cancelled(self._store)
            self._write()
        except Exception as error:
            self._failure = error

    def _write(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if batch:
            samples.add(self._store, list(map(self._masker.sample, batch)))
            self._on_batch(batch)
            self._on_stored(len(batch), sum(row["outcome"] == "error" for row in batch))


@dataclass(frozen=True)
class Conversation:
    answer: Call
    user: UserSpec
    speak: Speak
    needs_results: bool

    async def __call__(self, request: Request) -> Reply:
        instructions = [dict(turn) for turn in request.messages if turn["role"] in INSTRUCTING]
        opening = [dict(turn) for turn in request.messages if turn["role"] not in INSTRUCTING]
        # Where a case's own messages are the script, none of them has been said yet.
        is_the_script = self.user.script == CONVERSATION and request.variables.get(CONVERSATION)
        turns = [] if is_the_script else opening
        history, replies = len(turns), list[Reply]()
        request = replace(request, messages=instructions, conversation=token_hex(8))
        try:
            await self._talk(request, turns, replies)
        except UserFailed as failure:
            return Reply(
                "", None, messages=turns, details={"unscored": f"the user failed: {failure}"}
            )
        except CallFailed as failure:
            failure.transcript = [*turns, *(failure.transcript or ())]
            raise
        return _whole(replies, turns, history)

    async def _talk(self, request: Request, turns: Transcript, replies: list[Reply]) -> None:
        spec = self.user
        script = iter(spec.script_of(request.variables))
        while spec.script or len(replies) < spec.max_turns:
            if replies or not turns or turns[-1]["role"] == "assistant":
                said = next(script, None) if spec.script else await self.speak(request, turns)
                if said is None:
                    break
                turns.append({"role": "user", "content": said})
            reply = await self.answer(
                replace(request, messages=[*request.messages, *sendable(turns)])
            )
            replies.append(reply)
            turns += as_turns(reply)
            check_length("The conversation", [turn.get("content") for turn in turns])
            # A model can't go on after a call that nothing has answered.
            is_stuck = self.needs_results and calls_in(turns[-1:])
            if reply.truncated or "unscored" in reply.details or is_stuck:
                break
        if not replies:
            raise UserFailed("it ended before the target had a turn")


def _whole(replies: list[Reply], turns: Transcript, history: int) -> Reply:
    """Its figures are the target's alone."""
    details = {name: value for each in replies for name, value in each.details.items()}
    for name in details.keys() & {CAPTURED, TRACES}:
        details[name] = [item for each in replies for item in each.details.get(name, ())]
    calls = calls_in(turns[history:]) or calls_in(details.get(CAPTURED, []))
    return replace(
        replies[-1],
        context=tuple(dict.fromkeys(chunk for each in replies for chunk in each.context)),
        messages=turns,
        details=details | {"tool_calls": [call.plain() for call in calls]},
        **added_up(replies),
    )


async def draw(
    plan: Plan,
    requests: Iterator[Request],
    recorder: Recorder,
    budget: Budget,
    on_trouble: Callable[[str], None],
    late: LateSpans,
) -> None:
    """Returns when every request has a sample, at the cap, or when the recorder says to stop."""
    budget = budget if plan.target.is_live else Budget()
    async with _connected(plan) as call, late.awaited(), AsyncExitStack() as stack:
        files = stack.enter_context(Attachments(plan.source.env)) if plan.suite.files else None

        def patient(call: Call, target: Target) -> Call:
            """Each step is tried again by itself, so that no tool is run twice."""
            call = files.given_to(call, plan.spec) if files and target.is_live else call
            timeout = None if target.is_batched else plan.spec.timeout_of(target)
            return RetryingCaller(call, target.turn, timeout, plan.spec.retries, on_trouble)

        caller = patient(call, plan.target)
        if plan.target.is_batched and (timed := _cases_to_time(plan)):
            model = plan.spec.model_copy(update={"batch": None}).open(plan.source.env)
            directly = patient(await stack.enter_async_context(model.connect()), model)
            caller = _some_directly(caller, directly, timed, model.usual_concurrency)
        caller = _charged(caller, budget, is_batched=plan.target.is_batched)
        if plan.target.is_batched:
            caller = CappedBatches(caller, budget, plan.concurrency)
        caller = plan.target.with_tools(caller)
        if marker := plan.spec.answer_after:
            caller = _without_thoughts(caller, marker)
        if user := plan.user:
            speak = await stack.enter_async_context(user.connect(budget))
            caller = Conversation(caller, user.spec, speak, plan.spec.takes_messages)
        if plan.target.is_live and not plan.spec.takes_messages and not _is_given_context(plan):
            caller = _noting_no_context(caller)
        workers = [
            asyncio.create_task(_work(caller, requests, recorder, budget, late))
            for _ in range(plan.concurrency)
        ]
        # It ends at the first failure, and costs less to wait for than each worker does.
        working = asyncio.gather(*workers)
        try:
            while not (working.done() or recorder.must_stop):
                await asyncio.wait([working], timeout=_SECONDS_BETWEEN_LOOKS)
            if working.done():
                working.result()
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(working, *workers, return_exceptions=True)


@asynccontextmanager
async def _connected(plan: Plan) -> AsyncIterator[Call]:
    target, folder = plan.target, plan.source.env.folder
    async with (
        cluster.connected()
        if target.is_live and not target.is_batched
        else nullcontext() as workers,
        workers.connect(plan.spec, target, folder) if workers else target.connect() as call,
    ):
        yield call


def _cases_to_time(plan: Plan) -> set[str]:
    """A batch has no latency, so a slice with a limit on that gets some, the same each time."""
    gate, slices = plan.suite.definition.gate, plan.suite.slices
    limited = (cases for name, cases in slices.items() if gate.has_limit(name, "latency"))
    return {case for cases in limited for case in sorted(cases, key=digest)[:_TIMED_IN_A_SLICE]}


def _some_directly(batched: Call, directly: Call, cases: set[str], at_once: int) -> Call:
    room = asyncio.Semaphore(at_once)

    async def call(request: Request) -> Reply:
        if request.repeat or request.case not in cases:
            return await batched(request)
        async with room:
            return await directly(request)

    return call


def _charged(call: Call, budget: Budget, *, is_batched: bool) -> Call:
    async def charged(request: Request) -> Reply:
        budget.calls += 1
        budget.batched += is_batched
        try:
            reply = await call(request)
        except CallFailed:
            budget.batched -= is_batched
            raise
        budget.batched -= is_batched
        budget.cost += reply.paid
        return reply

    return charged


def _without_thoughts(call: Call, marker: str) -> Call:
    async def parted(request: Request) -> Reply:
        reply = await call(request)
        thoughts, found, answer = reply.output.rpartition(marker)
        details = {**reply.details, "reasoning": thoughts}
        return replace(reply, output=answer.lstrip(), details=details) if found else reply

    return parted


def _is_given_context(plan: Plan) -> bool:
    return "context" in (*plan.suite.prompt_for(plan.spec).variables, *plan.spec.variables())


def _noting_no_context(call: Call) -> Call:
    """A case's context is what was once logged, and says nothing of what an app retrieves now."""

    async def noted(request: Request) -> Reply:
        reply = await call(request)
        if reply.context or not request.variables.get("context"):
            return reply
        return replace(reply, details={**reply.details, "lacks_context": True})

    return noted


async def _work(
    call: Call, requests: Iterator[Request], recorder: Recorder, budget: Budget, late: LateSpans
) -> None:
    def keep(request: Request, paid: float, reply: Reply) -> None:
        budget.cost += (reply.cost or 0) - paid
        recorder.add_reply(request, reply)

    for request in requests:
        if not budget.allows(1):
            return  # the samples under way are paid for, so they are left to end
        try:
            reply = await call(request)
            late.hand_on(reply, partial(keep, request, reply.cost or 0))
        except CapReached:
            return
        except CallFailed as failure:
            recorder.add_error(request, str(failure), failure.transcript)
            if isinstance(failure, KeyRefused):
                raise
        # A target that never waits would otherwise keep Ctrl-C and cancelling from being seen.
        await asyncio.sleep(0)
        while recorder.is_behind:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
