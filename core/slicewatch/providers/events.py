"""A reply that came as server-sent events (WHATWG HTML, section 9.2)."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from slicewatch.providers.transport import Response


class Event(NamedTuple):
    name: str
    data: str
    #: From the start of the call until all of it had come.
    after_ms: float


def is_a_stream(response: Response) -> bool:
    return response.headers.get("Content-Type", "").lower().startswith("text/event-stream")


def events_in(response: Response) -> Iterator[Event]:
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
            if data and data != ["[DONE]"]:
                piece = bisect_left(response.arrivals, read, key=lambda each: each[0])
                yield Event(name, "\n".join(data), response.arrivals[piece][1])
            name, data = "", []
