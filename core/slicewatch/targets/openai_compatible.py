"""Calls a self-hosted OpenAI-compatible server directly."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slicewatch.targets.base import Call, Reply, Request
from slicewatch.targets.chat import Endpoint
from slicewatch.targets.transport import open_session, send


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Call]:
    url = f"{endpoint.address}/chat/completions"
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    async with open_session(headers) as session:

        async def call(request: Request) -> Reply:
            body = {"model": endpoint.model, "messages": request.messages}
            response = await send(session, "POST", url, body | endpoint.settings_for(request))
            if response.status != 200:
                raise endpoint.failure(
                    request, response.status, response.body, response.retry_after
                )
            return endpoint.reply(request, response.body, response.latency_ms)

        yield call
