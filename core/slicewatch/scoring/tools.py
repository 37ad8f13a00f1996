"""What scorers may use while a run is scored: embedders, judges' models and users' functions."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from slicewatch.hashing import digest
from slicewatch.scoring.embedder import Cache, Embedder, locate
from slicewatch.targets.base import Reply, Request
from slicewatch.targets.model import ModelSpec
from slicewatch.targets.providers import Site
from slicewatch.targets.retries import PatientCaller
from slicewatch.targets.user_code import UserFunction


class Tools(AsyncExitStack):
    """Each is made when first used, and shared by all samples."""

    def __init__(self, site: Site, embeddings: Cache) -> None:
        super().__init__()
        self._site = site
        self._embeddings = embeddings
        self._embedders: dict[str, Embedder] = {}
        self._functions: dict[str, Callable[..., Any]] = {}
        self._models: dict[str, tuple[PatientCaller, asyncio.Semaphore]] = {}
        self._connecting = asyncio.Lock()
        #: Users' scoring functions are called one at a time, so they need not be thread-safe.
        self.function_turn = asyncio.Lock()

    def embedder(self, model: str) -> Embedder:
        if model not in self._embedders:
            self._embedders[model] = Embedder(*locate(model, self._site.folder), self._embeddings)
        return self._embedders[model]

    def function(self, reference: str) -> Callable[..., Any]:
        if reference not in self._functions:
            self._functions[reference] = UserFunction(reference, self._site.folder).load()
        return self._functions[reference]

    async def ask(self, spec: ModelSpec, request: Request) -> Reply:
        name = digest(spec.document())
        async with self._connecting:
            if name not in self._models:
                target = spec.open(self._site)
                call = await self.enter_async_context(target.connect())
                caller = PatientCaller(call, target.turn, spec.timeout, spec.retries)
                self._models[name] = caller, asyncio.Semaphore(target.usual_concurrency)
        caller, room = self._models[name]
        async with room:
            return await caller(request)
