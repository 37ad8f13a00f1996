"""Calls a self-hosted OpenAI-compatible server directly."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slicewatch.model.target import Call, Reply, Request
from slicewatch.providers.chat import Endpoint
from slicewatch.providers.endings import is_filtered
from slicewatch.providers.failures import NEWER_LIMIT, wants_the_newer_limit
from slicewatch.providers.transport import open_session, send


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Call]:
    url = f"{endpoint.address}/chat/completions"
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    offered = endpoint.offered
    limit = "max_tokens"
    async with open_session(url, headers) as session:

        async def call(request: Request) -> Reply:
            nonlocal limit
            settings = endpoint.settings_for(request)
            if "max_tokens" in settings:
                settings[limit] = settings.pop("max_tokens")
            body = {"model": endpoint.model, "messages": request.messages, **offered, **settings}
            response = await send(session, "POST", url, body)
            status, said = response.status, response.body
            if status == 200:
                return endpoint.reply(request, said, response.latency_ms)
            if is_filtered(status, said):
                return endpoint.refusal(request, response.latency_ms)
            if wants_the_newer_limit(status, said) and "max_tokens" in settings:
                limit = NEWER_LIMIT
                return await call(request)
            raise endpoint.failure(request, status, said, response.headers)

        yield call
