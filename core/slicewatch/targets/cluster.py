"""Calls and scoring on a Dask cluster.

Workers only compute. The command keeps the store, the retries, the caps and the providers' limits,
so all of those hold across workers, and a sample is stored once whoever drew it.
"""

import asyncio
import math
import os
import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.target import Call, Reply, Request, Target, TargetSpec
from slicewatch.providers.failures import Unavailable
from slicewatch.targets import on_worker
from slicewatch.targets.model import ModelTarget

Item = TypeVar("Item")
Result = TypeVar("Result")
_SECONDS_TO_CONNECT = 10
_named: ContextVar[str | None] = ContextVar("cluster", default=None)


@contextmanager
def using(address: str | None) -> Iterator[None]:
    before = _named.set(address)
    try:
        yield
    finally:
        _named.reset(before)


@asynccontextmanager
async def connected() -> AsyncIterator["Cluster | None"]:
    """None unless `using` or SLICEWATCH_CLUSTER names one."""
    if not (address := _named.get() or os.environ.get("SLICEWATCH_CLUSTER")):
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A cluster needs Dask. Run pip install ".[cluster]" in the Slicewatch folder.'
        ) from None
    try:
        client = await Client(
            address, asynchronous=True, set_as_default=False, timeout=_SECONDS_TO_CONNECT
        )
    except (OSError, ValueError):
        raise InputError(
            f'No Dask scheduler answers at {address}. Start one with "dask scheduler".'
        ) from None
    try:
        if not (workers := len(await client.nthreads())):
            raise InputError(f"The cluster has no worker. Start one: dask worker {address}")
        yield Cluster(client, workers)
    finally:
        await client.close()


class Cluster:
    def __init__(self, client: Any, workers: int) -> None:
        self._client = client
        self.workers = workers

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Dask gives the work of a worker that dies to another."""
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        try:
            task = on_worker.Task(function, arguments)
            outcome = await self._client.submit(task.run, key=f"slicewatch-{secrets.token_hex(8)}")
        except KilledWorker:
            raise Unavailable("Every worker that tried this died. See their logs.") from None
        except Exception as error:
            lost = isinstance(error, FutureCancelledError | OSError)
            raise InputError(
                "The cluster's scheduler went away. Start it again."
                if lost or self._client.status != "running"
                else f"A worker failed ({type(error).__name__}). Install this Slicewatch on each."
            ) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome  # type: ignore[no-any-return]

    async def spread(
        self, function: Callable[[list[Item]], Sequence[Result]], items: list[Item]
    ) -> list[Result]:
        size = math.ceil(len(items) / self.workers) or 1
        parts = (self.run(function, items[at : at + size]) for at in range(0, len(items), size))
        return [result for part in await asyncio.gather(*parts) for result in part]

    @asynccontextmanager
    async def connect(self, spec: TargetSpec, target: Target, folder: Path) -> AsyncIterator[Call]:
        """No key is sent: each worker reads its own environment."""
        portable = target.portable() if isinstance(target, ModelTarget) else spec
        line = on_worker.Line(
            secrets.token_hex(8), portable.document(), folder, digest(target.identity)
        )

        async def call(request: Request) -> Reply:
            return await self.run(on_worker.call, line, request)

        try:
            yield call
        finally:
            with suppress(Exception):  # a scheduler that is gone has been reported already
                await asyncio.wait_for(
                    self._client.run(on_worker.hang_up, line), _SECONDS_TO_CONNECT
                )
