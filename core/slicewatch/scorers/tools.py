"""What scorers may use while a run is scored: embedders, judges' models and users' functions."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, Protocol, Self
from weakref import WeakValueDictionary

from slicewatch._util.texts import whole_characters
from slicewatch.model import batch
from slicewatch.model.budget import Budget
from slicewatch.model.environment import Environment
from slicewatch.model.errors import StoreError
from slicewatch.model.hashing import digest
from slicewatch.model.redaction import Redaction
from slicewatch.model.target import Call, Reply, Request
from slicewatch.providers.pacing import CappedBatches, RetryingCaller
from slicewatch.scorers.local_models import Batcher, Cache, Embedder, Question, Result, locate
from slicewatch.targets import cluster, on_worker
from slicewatch.targets.attachments import Attachments
from slicewatch.targets.functions import Function, function_at
from slicewatch.targets.model import ModelSpec

_FIRST_OF_A_CAPPED_BATCH = 50


class JudgementCache(Protocol):
    def get(self, sha: str) -> tuple[float, str] | None: ...
    def put(self, verdicts: Mapping[str, tuple[float, str]]) -> None: ...


class Tools(AsyncExitStack):
    """Each is made when first used, and shared by all samples."""

    def __init__(
        self,
        env: Environment,
        embeddings: Cache,
        verdicts: JudgementCache | None,
        budget: Budget | None = None,
    ) -> None:
        """Without `verdicts`, a judge is asked afresh every time."""
        super().__init__()
        self._env = env
        self.files = self.enter_context(Attachments(env))
        self._embeddings = embeddings
        self._verdicts = verdicts
        self._budget = budget or Budget()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._new_judgements: dict[str, tuple[float, str]] = {}
        #: For what a judge says, which any suite may be shown.
        self.redacted = Redaction()
        self.callback(self.keep_judgements)
        self._batchers: dict[Callable[..., Any], Batcher[Any, Any]] = {}
        #: The judges whose server refused structured output.
        self.without_structured_output: set[str] = set()
        self._embedders: dict[str, Embedder] = {}
        self._functions: dict[str, Callable[..., Any]] = {}
        self._callers: dict[str, Call] = {}
        self._rooms: dict[str, asyncio.Semaphore] = {}
        self._connecting = asyncio.Lock()
        #: Users' scoring functions are called one at a time, so they need not be thread-safe.
        self.function_turn = asyncio.Semaphore()
        self._cluster: cluster.Cluster | None = None

    async def __aenter__(self) -> Self:
        self._cluster = await self.enter_async_context(cluster.connected())
        if self._cluster:
            self.function_turn = asyncio.Semaphore(self._cluster.workers)
        return self

    def embedder(self, model: str) -> Embedder:
        if model not in self._embedders:
            place = locate(model, self._env.folder)
            compute = self._cluster.spread if self._cluster else None
            self._embedders[model] = Embedder(*place, self._embeddings, compute)
        return self._embedders[model]

    def batched(
        self, answer_all: Callable[[list[Question]], Sequence[Result]]
    ) -> Batcher[Question, Result]:
        async def answer(questions: list[Question]) -> Sequence[Result]:
            if self._cluster:
                return await self._cluster.spread(answer_all, questions)
            return answer_all(questions)

        return self._batchers.setdefault(answer_all, Batcher(answer))

    def turn_for(self, sha: str) -> asyncio.Lock:
        return self._turns.setdefault(sha, asyncio.Lock())

    def recall(self, sha: str) -> tuple[float, str] | None:
        if self._verdicts is None:
            return None
        return self._new_judgements.get(sha) or self._verdicts.get(sha)

    def remember(self, sha: str, value: float, reason: str) -> None:
        self._new_judgements[sha] = value, self.redacted(whole_characters(reason))
        # With the others of this moment, so that a kill repeats only the calls in flight.
        asyncio.get_running_loop().call_soon(self._keep_or_wait)

    def _keep_or_wait(self) -> None:
        with suppress(StoreError):  # the last try, when the work ends, says why
            self.keep_judgements()

    def keep_judgements(self) -> None:
        if self._verdicts and self._new_judgements:
            self._verdicts.put(self._new_judgements)
            self._new_judgements = {}

    def function(self, reference: str, interpreter: str | None) -> Callable[..., Any]:
        if reference not in self._functions:
            found = function_at(reference, self._env.folder, interpreter)
            home = asyncio.get_running_loop()

            async def remote(*arguments: Any) -> Any:
                """It runs on the users' loop, but the cluster's client belongs to this one."""
                work = self._score_on_a_worker(reference, interpreter, found, *arguments)
                return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, home))

            self._functions[reference] = remote if self._cluster else found.load()
        return self._functions[reference]

    async def _score_on_a_worker(
        self, reference: str, interpreter: str | None, function: Function, *arguments: Any
    ) -> Any:
        assert self._cluster
        place = reference, self._env.folder, interpreter, function.sources
        returned, raised = await self._cluster.run(on_worker.score, *place, *arguments)
        if raised:
            raise RuntimeError(raised)
        return returned

    def room(self, judge: str, spec: Callable[[], ModelSpec]) -> asyncio.Semaphore:
        """Bounds a judge's calls at once."""
        if judge not in self._rooms:
            model = spec().open(self._env)
            most = batch.AT_ONCE if model.is_batched else model.untimed_concurrency
            self._rooms[judge] = asyncio.Semaphore(most)
        return self._rooms[judge]

    async def ask(self, spec: ModelSpec, request: Request) -> Reply:
        name = digest(spec.document())
        async with self._connecting:
            if name not in self._callers:
                target = spec.open(self._env)
                call = await self.enter_async_context(
                    self._cluster.connect(spec, target, self._env.folder)
                    if self._cluster and not target.is_batched
                    else target.connect()
                )
                timeout = None if target.is_batched else spec.timeout_of(target)
                call = RetryingCaller(call, target.turn, timeout, spec.retries)
                if target.is_batched:
                    call = CappedBatches(call, self._budget, _FIRST_OF_A_CAPPED_BATCH)
                self._callers[name] = call
        if self._budget.is_out_of_money:
            raise self._budget.refusal()
        reply = await self._callers[name](self.files.sent_with(request))
        self._budget.add_judge_call(reply.input_tokens, reply.output_tokens, reply.paid)
        return reply
