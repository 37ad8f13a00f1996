"""Calls a self-hosted OpenAI-compatible server directly."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slicewatch.model.target import Call, Reply, Request
from slicewatch.providers.chat import Endpoint
from slicewatch.providers.endings import is_filtered
from slicewatch.providers.transport import open_session, send


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Call]:
    url = f"{endpoint.address}/chat/completions"
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    offered = endpoint.offered
    async with open_session(headers) as session:

        async def call(request: Request) -> Reply:
            body = {"model": endpoint.model, "messages": request.messages, **offered}
            response = await send(session, "POST", url, body | endpoint.settings_for(request))
            status, said = response.status, response.body
            if status == 200:
                return endpoint.reply(request, said, response.latency_ms)
            if is_filtered(status, said):
                return endpoint.refusal(request, response.latency_ms)
            raise endpoint.failure(request, status, said, response.retry_after)

        yield call
