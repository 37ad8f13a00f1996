"""Gathers calls into a provider's batches, which outlive this process and are paid for once."""

import asyncio
import json
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from slicewatch.model.batch import RUN, Ledger, Submitted
from slicewatch.model.environment import KINDS
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.target import Request
from slicewatch.providers import batch_apis
from slicewatch.providers.batch_apis import BatchApi, Results
from slicewatch.providers.chat import Endpoint
from slicewatch.providers.failures import CallFailed, KeyRefused, Unavailable
from slicewatch.providers.transport import Response, open_session

_SUBMISSIONS = 3
_QUIET, _FIRST_PAUSE, _LONGEST_PAUSE, _PATIENCE = 0.5, 0.1, 30, 3_600
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


@dataclass
class _Item:
    name: str
    path: str
    body: Any
    size: int
    answer: asyncio.Future[tuple[int, Any]] = field(default_factory=asyncio.Future)


class Batches:
    def __init__(
        self, api: BatchApi, ledger: Ledger, endpoint: Endpoint, connection: dict[str, Any]
    ) -> None:
        self._api, self._ledger, self._endpoint, self._connection = (
            api,
            ledger,
            endpoint,
            connection,
        )
        self._place = digest([endpoint.provider, endpoint.address])[:12]
        self._waiting: list[_Item] = []
        self._gathering: asyncio.Task[None] | None = None
        self._turns = Counter[str]()
        self._tasks: dict[str, asyncio.Task[Results]] = {}
        self._submitted = ledger.usable(self._place, RUN.get())
        self._earlier = {item: each for each in self._submitted for item in each.items}

    async def send(self, request: Request, url: str, body: Any) -> Response:
        """What expired or failed for a passing cause goes into another batch."""
        asked = digest([request.case, request.repeat, body])[:24]
        path = "/v1/responses" if url.endswith("/responses") else "/v1/chat/completions"
        for _ in range(_SUBMISSIONS):
            self._turns[asked] += 1
            item = _Item(f"{asked}-{self._turns[asked]}", path, body, len(json.dumps(body)))
            if known := self._earlier.get(item.name):
                status, said = _result_of(item.name, await asyncio.shield(self._awaited(known)))
            else:
                self._waiting.append(item)
                self._gathering = self._gathering or asyncio.create_task(self._gather())
                status, said = await item.answer
            if status < 500 and status not in (408, 429):
                return Response(status, json.dumps(said).encode(), {}, [], 0.0)
        raise CallFailed(
            f"It failed in {_SUBMISSIONS} batches: "
            f"{self._endpoint.hide_key(json.dumps(said))[:400]}"
        )

    async def close(self) -> None:
        tasks = [*self._tasks.values(), *filter(None, [self._gathering])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for each in self._submitted if self._ledger.is_cancelled() else ():
            with suppress(CallFailed):  # it may just have ended
                if each.batch and not each.is_read:
                    await self._api.cancel(each.batch)

    async def _gather(self) -> None:
        seen = 0
        while seen < (seen := len(self._waiting)) < batch_apis.MOST_ITEMS:
            await asyncio.sleep(_QUIET)
        waiting, self._waiting, self._gathering = self._waiting, [], None
        groups: list[list[_Item]] = []
        size = 0
        for item in sorted(waiting, key=lambda each: each.path):
            is_full = not groups or len(groups[-1]) >= batch_apis.MOST_ITEMS
            if (
                is_full
                or size + item.size > batch_apis.MOST_BYTES
                or groups[-1][0].path != item.path
            ):
                groups, size = [*groups, []], 0
            groups[-1].append(item)
            size += item.size
        for items in groups:
            names, mark = [each.name for each in items], secrets.token_hex(8)
            new = Submitted(mark, self._place, self._connection, RUN.get(), names, time.time())
            self._submitted.append(new)
            self._tasks[mark] = task = asyncio.create_task(self._submit(new, items))
            task.add_done_callback(lambda done, items=items: _hand_out(done, items))  # type: ignore[misc]

    async def _submit(self, new: Submitted, items: list[_Item]) -> Results:
        self._ledger.keep(new)
        try:
            new.batch = await self._api.submit(
                items[0].path, {e.name: e.body for e in items}, new.mark
            )
        except (Unavailable, *_UNREADABLE):  # it may have arrived all the same
            await asyncio.sleep(1)
        except CallFailed as refusal:
            self._ledger.drop(new)
            if isinstance(refusal, KeyRefused):
                raise
            raise InputError(
                f'The batch was refused ({refusal}). Mend that, or remove "batch" and start anew.'
            ) from None
        self._ledger.keep(new)
        return await self._read(new)

    def _awaited(self, known: Submitted) -> asyncio.Task[Results]:
        if known.mark not in self._tasks:
            self._tasks[known.mark] = asyncio.create_task(self._read(known))
        return self._tasks[known.mark]

    async def _read(self, submitted: Submitted) -> Results:
        async def look() -> list[str]:
            return await self._api.look_for(submitted.mark, len(submitted.items), submitted.at)

        found: Results = {}
        ours = {each.batch for each in self._submitted}
        likely = [submitted.batch] if submitted.batch else await self._patiently(look)
        for batch in (each for each in likely or () if each == submitted.batch or each not in ours):
            found = await self._patiently(lambda batch=batch: self._api.results(batch)) or {}  # type: ignore[misc]
            if not found.keys().isdisjoint(submitted.items):
                submitted.batch = batch
                break
        submitted.is_read = True
        self._ledger.keep(submitted)
        return found

    async def _patiently(self, ask: Callable[[], Awaitable[Any]]) -> Any:
        """Until it gives something. None if the provider no longer knows the batch."""
        pause, heard_at = _FIRST_PAUSE, time.monotonic()
        while True:
            try:
                if (found := await ask()) is not None:
                    return found
                heard_at = time.monotonic()
            except KeyRefused:
                raise
            except (CallFailed, *_UNREADABLE) as failure:
                if str(failure).startswith("HTTP 404"):
                    return None
                if time.monotonic() - heard_at > _PATIENCE:
                    raise InputError(
                        f"The batch can't be read, and is kept for a resume. {failure}"
                    ) from None
            for _ in range(round(pause / _FIRST_PAUSE / 10) or 1):
                if self._ledger.is_cancelled():
                    raise InputError("It was cancelled, and so was its batch.")
                await asyncio.sleep(min(pause, 1))
            pause = min(_LONGEST_PAUSE, 1.3 * pause)


def _result_of(name: str, results: Results) -> tuple[int, Any]:
    return results.get(name) or results.get(batch_apis.EVERY_ITEM) or (408, "it expired")


def _hand_out(done: asyncio.Task[Results], items: list[_Item]) -> None:
    failure = None if done.cancelled() else done.exception()
    for item in (each for each in items if not (each.answer.done() or done.cancelled())):
        if failure:
            item.answer.set_exception(failure)
        else:
            item.answer.set_result(_result_of(item.name, done.result()))


@asynccontextmanager
async def api_of(endpoint: Endpoint) -> AsyncIterator[BatchApi]:
    key = endpoint.key or ""
    if endpoint.provider == "anthropic":
        address = (endpoint.address or KINDS["anthropic"].address).removesuffix("/v1") + "/v1"
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        async with open_session(address, headers) as session:
            yield batch_apis.AnthropicBatches(session, address, endpoint)
    else:
        address = endpoint.address or KINDS["openai"].address
        async with open_session(
            address, {"Authorization": f"Bearer {key}"} if key else {}
        ) as session:
            yield batch_apis.OpenAiBatches(session, address, endpoint)


@asynccontextmanager
async def opened(
    endpoint: Endpoint, ledger: Ledger, connection: dict[str, Any]
) -> AsyncIterator[Batches]:
    async with api_of(endpoint) as api:
        batches = Batches(api, ledger, endpoint, connection)
        try:
            yield batches
        finally:
            await batches.close()
