"""Calls a self-hosted OpenAI-compatible server directly."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slicewatch.model.target import Reply, Request
from slicewatch.providers.chat import Ask, Endpoint
from slicewatch.providers.transport import open_session, send


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Ask]:
    url = f"{endpoint.address}/chat/completions"
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    async with open_session(url, headers) as session:

        async def ask(endpoint: Endpoint, request: Request) -> Reply:
            body = {"model": endpoint.model, "messages": request.messages}
            response = await send(session, "POST", url, json=body | endpoint.fields_for(request))
            status, said = response.status, response.body
            if status == 200:
                return endpoint.reply(request, said, response.latency_ms)
            return endpoint.refusal(request, status, said, response.headers, response.latency_ms)

        yield ask
