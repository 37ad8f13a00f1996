"""Connects to a model, directly or through litellm, and asks again as its refusal says."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from slicewatch.model.batch import BATCHED, Ledger
from slicewatch.model.target import Call, Reply, Request, added_up
from slicewatch.providers.chat import PAUSED, Ask, Endpoint
from slicewatch.providers.failures import CallFailed
from slicewatch.providers.transport import open_session, send

_NEWER_LIMIT = "max_completion_tokens"
_ONLY_RESPONSES = re.compile(
    r"(only (supported|available) (in|via|through)|\buse)\b.{0,12}responses", re.I
)
_MOST_PAUSES = 20
#: With this before its name, litellm asks a model through the Responses API.
_RESPONSES = "responses/"


@asynccontextmanager
async def _connect_directly(endpoint: Endpoint) -> AsyncIterator[Ask]:
    url = f"{endpoint.address}/chat/completions"
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    async with open_session(url, headers) as session:

        async def ask(endpoint: Endpoint, request: Request) -> Reply:
            body = {"model": endpoint.model, "messages": request.messages}
            body |= endpoint.fields_for(request)
            if endpoint.by_batch:
                response = await endpoint.by_batch(request, url, body)
            else:
                response = await send(session, "POST", url, json=body)
            status, said = response.status, response.body
            if status == 200:
                return endpoint.reply(request, said, response.latency_ms)
            return endpoint.refusal(request, status, said, response.headers, response.latency_ms)

        yield ask


@asynccontextmanager
async def connect(endpoint: Endpoint, *, direct: bool) -> AsyncIterator[Call]:
    is_direct = direct and not endpoint.model.startswith(_RESPONSES)
    async with _connect_directly(endpoint) if is_direct else nullcontext() as directly:
        ask = directly or await _by_litellm(endpoint)

        async def call(request: Request) -> Reply:
            nonlocal endpoint, ask
            asked = endpoint
            try:
                return await ask(asked, request)
            except CallFailed as failure:
                if (wanted := _as_wanted(asked, str(failure))) is None:
                    raise
            if wanted.model != endpoint.model:
                ask = await _by_litellm(wanted)
            endpoint = wanted
            return await call(request)

        yield partial(_to_its_end, call)


@asynccontextmanager
async def connect_by_batches(
    endpoint: Endpoint, ledger: Ledger, connection: dict[str, Any], *, direct: bool
) -> AsyncIterator[Call]:
    from slicewatch.providers import batches

    async with (
        batches.opened(endpoint, ledger, connection) as queue,
        connect(replace(endpoint, by_batch=queue.send), direct=direct) as call,
    ):

        async def batched(request: Request) -> Reply:
            reply = await call(request)
            return replace(reply, latency_ms=None, details={**reply.details, BATCHED: True})

        yield batched


async def _to_its_end(call: Call, request: Request) -> Reply:
    """Anthropic pauses a long turn of its own tools, and goes on when it is sent that turn."""
    replies = [await call(request)]
    while paused := replies[-1].details.get(PAUSED):
        if len(replies) > _MOST_PAUSES:
            raise CallFailed(f"The provider paused its answer over {_MOST_PAUSES} times.")
        turn = {"role": "assistant", "content": paused}
        request = replace(request, messages=[*request.messages, turn])
        replies.append(await call(request))
    return replace(replies[-1], **added_up(replies)) if replies[1:] else replies[0]


async def _by_litellm(endpoint: Endpoint) -> Ask:
    from slicewatch.providers import relay

    relay.start()  # it gets ready while litellm loads
    from slicewatch.providers import through_litellm

    await through_litellm.warm_up(endpoint)
    return through_litellm.ask


def _as_wanted(endpoint: Endpoint, said: str) -> Endpoint | None:
    """OpenAI's reasoning models refuse `max_tokens`, and some have no chat completions at all."""
    settings = dict(endpoint.settings)
    if "max_tokens" in settings and _NEWER_LIMIT in said and "unsupported" in said.lower():
        settings[_NEWER_LIMIT] = settings.pop("max_tokens")
        return replace(endpoint, settings=settings)
    if _ONLY_RESPONSES.search(said) and not endpoint.model.startswith(_RESPONSES):
        return replace(endpoint, model=_RESPONSES + endpoint.model)
    return None
