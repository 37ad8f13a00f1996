"""Timed HTTP calls. aiohttp is used because it adds least to the latency that it measures."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp

from slicewatch.model import limits
from slicewatch.providers.failures import CallFailed, Unavailable


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: str
    retry_after: str | None
    latency_ms: float


def open_session(headers: Mapping[str, str]) -> aiohttp.ClientSession:
    # The runner bounds concurrency and time. A pool limit here would count as latency.
    return aiohttp.ClientSession(
        headers=headers,
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def send(session: aiohttp.ClientSession, method: str, url: str, body: Any) -> Response:
    content = bytearray()
    started = time.perf_counter()
    try:
        # A redirect could carry the prompt to an address that the user never named.
        async with session.request(method, url, json=body, allow_redirects=False) as response:
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > limits.REPLY_BYTES:
                    raise CallFailed(
                        f"The reply is over the limit of {limits.REPLY_BYTES // limits.MIB} MiB."
                    )
    except aiohttp.ClientError as error:
        cause = str(error) if isinstance(error, aiohttp.ClientOSError) else type(error).__name__
        raise Unavailable(
            f"No answer from the server ({cause}). Check the address and that it is running."
        ) from None
    latency_ms = (time.perf_counter() - started) * 1000
    text = content.decode(errors="replace")
    return Response(response.status, text, response.headers.get("Retry-After"), latency_ms)
