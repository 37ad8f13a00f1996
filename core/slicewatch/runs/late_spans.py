"""Joins to each sample of an HTTP app the spans that it exports after its answer."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import chain
from typing import Any

from slicewatch.formats import otlp
from slicewatch.formats.spans import OF_A_TEST
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.messages import warn
from slicewatch.model.target import Reply
from slicewatch.runs.plan import Plan
from slicewatch.store import settings
from slicewatch.store.database import Store
from slicewatch.targets.captured import unreadable, with_spans
from slicewatch.targets.http import TRACES, HttpSpec, HttpTarget

#: OpenTelemetry's exporters send every 5 seconds.
_SECONDS_TO_WAIT = 8.0
_SECONDS_BETWEEN_LOOKS = 0.1
_SERVER = (2, "SPAN_KIND_SERVER")
Written = Mapping[str, Any]


class LateSpans:
    """They come to a port of the run's own, or to `serve`, which leaves them in the store."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._suite = store, plan.suite.name
        self._target = plan.target if isinstance(plan.target, HttpTarget) else None
        self._spec = plan.spec if isinstance(plan.spec, HttpSpec) else None
        self._port = self._spec.spans_port if self._spec else None
        self._arrived: defaultdict[str, list[Written]] = defaultdict(list)
        #: Each with the time of its answer, and what takes it.
        self._held: list[tuple[Reply, float, Callable[[Reply], None]]] = []
        self._are_expected = bool(
            self._target
            and self._target.sends_spans is not False
            and (self._port or settings.get(store, settings.HAS_AN_API))
        )

    def hand_on(self, reply: Reply, take: Callable[[Reply], None]) -> None:
        """At once, unless there are spans to wait for. The next call does not wait."""
        if self._are_expected and reply.details.get(TRACES):
            self._held.append((reply, time.monotonic(), take))
        else:
            take(reply)

    @asynccontextmanager
    async def awaited(self) -> AsyncIterator[None]:
        if not self._are_expected:
            yield
            return
        async with self._listening():
            watching = asyncio.create_task(self._keep_looking())
            try:
                yield
                while self._held and not watching.done():
                    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            finally:
                if not watching.cancel():
                    watching.result()

    async def _keep_looking(self) -> None:
        from slicewatch.store import traces  # few runs need its tables

        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if not self._port and self._held:
                ids = [trace for reply, *_ in self._held for trace in reply.details[TRACES]]
                for span in await asyncio.to_thread(traces.take_spans, self._store, ids):
                    self._arrived[otlp.trace_of(span)].append(span)
            held, self._held = self._held, []
            for reply, since, take in held:
                own = [self._arrived[trace] for trace in reply.details[TRACES]]
                if all(map(_is_whole, own)) or time.monotonic() - since > _SECONDS_TO_WAIT:
                    take(self._joined(reply))
                else:
                    self._held.append((reply, since, take))

    def _joined(self, reply: Reply) -> Reply:
        assert self._target
        assert self._spec
        own = [self._arrived.pop(trace, []) for trace in reply.details[TRACES]]
        told = self._spec.http.model_dump(exclude_none=True)
        if all(own):
            self._target.sends_spans = True
            return with_spans(reply, chain(*own), self._spec.price, told)
        if self._target.sends_spans is None and not any(self._arrived.values()):
            self._target.sends_spans = self._are_expected = False
            if self._port:
                warn("no_spans", port=self._port, seconds=_SECONDS_TO_WAIT)
        is_missed = self._port or self._target.sends_spans
        return unreadable(reply, "its spans did not come", told) if is_missed else reply

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[None]:
        if not self._port:
            yield
            return
        from aiohttp import web

        async def receive(request: web.Request) -> web.Response:
            is_protobuf = request.content_type == otlp.PROTOBUF
            try:
                for span in otlp.spans_in(otlp.document_in(await request.read(), is_protobuf)):
                    if (trace := otlp.trace_of(span)).startswith(OF_A_TEST):
                        self._arrived[trace].append(span)
            except (InputError, AttributeError, LookupError, TypeError, ValueError):
                return web.Response(status=400, text="This is not an OTLP export of traces.")
            return web.Response(
                body=b"" if is_protobuf else b"{}", content_type=request.content_type
            )

        app = web.Application(client_max_size=limits.REQUEST_BYTES)
        app.router.add_post("/v1/traces", receive)
        await (runner := web.AppRunner(app, shutdown_timeout=_SECONDS_BETWEEN_LOOKS)).setup()
        try:
            await _open(web.TCPSite(runner, "127.0.0.1", self._port), self._port)
            yield
        finally:
            await runner.cleanup()


async def _open(site: Any, port: int) -> None:
    try:
        await site.start()
    except OSError:
        raise InputError(f'Port {port} is in use. Choose another "spans_port".') from None


def _is_whole(spans: Sequence[Written]) -> bool:
    """The span of the request that we sent ends last. Its parent is the trace's own last digits."""
    return any(
        each.get("kind") in _SERVER and otlp.trace_of(each).endswith(otlp.parent_of(each) or "-")
        for each in spans
    )
