"""Timed HTTP calls. aiohttp is used because it adds least to the latency that it measures."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from slicewatch.model import limits
from slicewatch.providers import network
from slicewatch.providers.failures import CallFailed, Unavailable


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    content: bytes
    headers: Mapping[str, str]
    #: How many bytes had come after how many milliseconds, for each piece.
    arrivals: list[tuple[int, float]]
    latency_ms: float

    @property
    def body(self) -> str:
        return self.content.decode(errors="replace")


def open_session(address: str, headers: Mapping[str, str]) -> aiohttp.ClientSession:
    """For calls to that address's host."""
    return session_by(network.route_to(address), headers)


def session_by(route: network.Route, headers: Mapping[str, str]) -> aiohttp.ClientSession:
    tls = network.trusting(route.authorities) if route.is_tls else True
    # The runner bounds concurrency and time. A pool limit here would count as latency.
    return aiohttp.ClientSession(
        headers=headers,
        proxy=route.proxy,
        connector=aiohttp.TCPConnector(limit=0, ssl=tls),
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def send(
    session: aiohttp.ClientSession,
    method: str,
    url: str | URL,
    most: int = limits.REPLY_BYTES,
    **parts: Any,
) -> Response:
    content, arrivals = bytearray(), []
    started = time.perf_counter()
    try:
        # A redirect could carry the prompt to an address that the user never named.
        async with session.request(method, url, allow_redirects=False, **parts) as response:
            async for chunk in response.content.iter_any():
                content += chunk
                arrivals.append((len(content), (time.perf_counter() - started) * 1000))
                if len(content) > most:
                    raise CallFailed(f"The reply is over the limit of {most // limits.MIB} MiB.")
    except aiohttp.ClientConnectorCertificateError:
        raise CallFailed(
            "The server's certificate is not trusted. If it is from an authority of your own, "
            "name that one's PEM file in SSL_CERT_FILE."
        ) from None
    except aiohttp.ClientError as error:
        cause = str(error) if isinstance(error, aiohttp.ClientOSError) else type(error).__name__
        raise Unavailable(
            f"No answer from the server ({cause}). Check the address and that it is running."
        ) from None
    latency_ms = (time.perf_counter() - started) * 1000
    return Response(response.status, bytes(content), response.headers, arrivals, latency_ms)


class StreamEvent(NamedTuple):
    name: str
    data: str
    #: From the start of the call until all of it had come.
    after_ms: float


def is_a_stream(response: Response) -> bool:
    return response.headers.get("Content-Type", "").lower().startswith("text/event-stream")


def events_in(response: Response) -> Iterator[StreamEvent]:
    """The standard drops a last event without its empty line. Here it counts."""
    name, read = "", 0
    data: list[str] = []
    for raw in (*response.content.splitlines(keepends=True), b""):
        read += len(raw)
        line = raw.decode(errors="replace").removeprefix("\ufeff").rstrip("\r\n")
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line:
            if data:
                piece = bisect_left(response.arrivals, read, key=lambda each: each[0])
                yield StreamEvent(name, "\n".join(data), response.arrivals[piece][1])
            name, data = "", []
