"""Gives each sample the OpenTelemetry spans that were started on its behalf.

An app's own tracer providers are only listened to. The instrumentors that it does not use itself
get a provider that exports nothing.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache, partial, wraps
from importlib import metadata
from typing import Any, NamedTuple

#: By the name of its instrumentor, the module that shows a library to be in use.
LIBRARIES = {
    **{name: name for name in ("openai", "anthropic", "litellm", "mistralai", "groq", "dspy")},
    **{name: name for name in ("llama_index", "haystack", "crewai")},
    **{"langchain": "langchain_core", "google_genai": "google.genai"},
}
_NO_LIMIT = 1_000_000


class Recording:
    """Of one sample."""

    def __init__(self) -> None:
        #: Each with the thread that was started for it, if any was.
        self._started: list[tuple[Any, threading.Thread | None]] = []
        #: As they came from a worker.
        self.received: list[dict[str, Any]] = []
        self._strays_before = len(_strays)
        #: True if a call was made meanwhile that may or may not be this sample's.
        self.is_incomplete = False
        self.is_open = True

    def spans(self) -> list[dict[str, Any]]:
        """In OTLP's shape, with plain attributes. A thread that lives on may serve others too."""
        own = [span for span, thread in self._started if not (thread and thread.is_alive())]
        unplaced = [span for span, thread in self._started if thread and thread.is_alive()]
        self.is_incomplete |= any(map(_is_of_a_model, unplaced))
        self.is_incomplete |= len(_strays) > self._strays_before
        return [*self.received, *map(_written, own)]


class _Place(NamedTuple):
    recording: Recording
    thread: threading.Thread | None = None


_place: ContextVar[_Place | None] = ContextVar("sample", default=None)
#: An entry for each model call that was made on behalf of no sample.
_strays: list[None] = []
_lock = threading.Lock()


@contextmanager
def recording() -> Iterator[Recording]:
    before = _place.set(place := _Place(Recording()))
    try:
        yield place.recording
    finally:
        place.recording.is_open = False
        _place.reset(before)


def current() -> Recording | None:
    place = _place.get()
    return place.recording if place else None


def unobserved() -> Any:
    """A context for our own calls, which an app's instrumentors would send to its tracer."""
    if "opentelemetry.instrumentation.instrumentor" not in sys.modules:
        return nullcontext()
    from opentelemetry.instrumentation.utils import suppress_instrumentation

    return suppress_instrumentation()


def instrument(imported: Collection[str], modules: Collection[str]) -> tuple[list[str], list[str]]:
    """Returns the libraries in use that are watched, and those that are not.

    `imported` is what the app's own `modules` import, perhaps only when they are called.
    """
    direct = {
        name
        for name, module in LIBRARIES.items()
        if any(f"{each}.".startswith((f"{module}.", f"{name}.", f"{name}_")) for each in imported)
    }
    used = direct | {name for name, module in LIBRARIES.items() if module in sys.modules}
    with _lock:
        watched = [
            name
            for name, entry in _instrumentors().items()
            if (name in used or name not in LIBRARIES) and _switch_on(entry)
        ]
        if "opentelemetry.trace" in sys.modules:
            with suppress(ImportError):  # the API alone records nothing
                _listen()
    if "litellm" in watched:
        _rebind("litellm", modules)
    return watched, sorted((direct if watched else used).difference(watched))


@cache
def _instrumentors() -> dict[str, Any]:
    """OpenInference's keep the texts, so they come first. The other group has web servers' too."""
    every: Any = metadata.entry_points()
    first, second = (
        every.select(group=group) if hasattr(every, "select") else every.get(group, ())
        for group in ("openinference_instrumentor", "opentelemetry_instrumentor")
    )
    others = {each.name.replace("-", "_").removesuffix("_v2"): each for each in second}
    found = {name: each for name, each in others.items() if name in LIBRARIES}
    return found | {each.name.replace("-", "_"): each for each in first}


def _switch_on(entry: Any) -> bool:
    try:
        instrumentor = entry.load()()
        if not instrumentor.is_instrumented_by_opentelemetry:
            if entry.value.startswith("opentelemetry.") and not _has_a_tracer_of_its_own():
                os.environ.setdefault("OTEL_SEMCONV_STABILITY_OPT_IN", "gen_ai_latest_experimental")
                os.environ.setdefault(
                    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY"
                )
            # The newest ones disown versions that they still work with, such as openai 1.
            instrumentor.instrument(tracer_provider=_provider(), skip_dep_check=True)
            instrumentor.instrument = partial(_hand_over, instrumentor)
    except Exception:  # its library is missing, or of a version that it does not know
        return False
    return bool(instrumentor.is_instrumented_by_opentelemetry)


def _has_a_tracer_of_its_own() -> bool:
    from opentelemetry import trace

    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def _hand_over(instrumentor: Any, **settings: Any) -> Any:
    """There is one instrumentor in a process, and an app may set it up only when it is called."""
    del instrumentor.instrument
    instrumentor.uninstrument()
    return instrumentor.instrument(**settings)


def _rebind(library: str, modules: Collection[str]) -> None:
    """After `from litellm import completion`, a module would go on calling the plain function."""
    for module in filter(None, map(sys.modules.get, modules)):
        for name, value in list(vars(module).items()):
            if callable(value) and str(getattr(value, "__module__", "")).startswith(library):
                own = getattr(value, "__name__", "")
                setattr(module, name, vars(sys.modules[library]).get(own, value))


@cache
def _provider() -> Any:
    from opentelemetry.sdk.trace import SpanLimits, TracerProvider
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON

    limits = SpanLimits(max_span_attributes=_NO_LIMIT, max_span_attribute_length=32 * _NO_LIMIT)
    # It would hand out tracers that do nothing, and this asks only that nothing be exported.
    disabled = os.environ.pop("OTEL_SDK_DISABLED", None)
    provider = TracerProvider(sampler=ALWAYS_ON, span_limits=limits, shutdown_on_exit=False)
    os.environ.update({} if disabled is None else {"OTEL_SDK_DISABLED": disabled})
    return provider


@cache
def _listen() -> None:
    """A span processor would hear only one provider, and only the spans that it has sampled."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import Tracer

    start_recorded = partial(Tracer.start_span, _provider().get_tracer("slicewatch"))

    def heard(start: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(start)
        def start_span(tracer: Any, *given: Any, **named: Any) -> Any:
            span, place = start(tracer, *given, **named), _place.get()
            if place is None or not place.recording.is_open:
                _strays.extend([None] if _is_of_a_model(span) else [])
                return span
            span = span if span.is_recording() else start_recorded(*given, **named)
            place.recording._started.append((span, place.thread))
            return span

        return start_span

    for kind in (Tracer, trace.NoOpTracer):
        kind.start_span = heard(kind.start_span)  # type: ignore[method-assign]
    _follow_into_threads()


def _follow_into_threads() -> None:
    submit, start = ThreadPoolExecutor.submit, threading.Thread.start

    def within(place: _Place | None, work: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
        before = _place.set(place)
        try:
            return work(*given, **named)
        finally:
            _place.reset(before)

    def submitted(pool: Any, work: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
        return submit(pool, partial(within, _place.get(), work), *given, **named)

    def started(thread: Any) -> None:
        if place := _place.get():
            thread.run = partial(within, place._replace(thread=thread), thread.run)
        start(thread)

    ThreadPoolExecutor.submit = submitted  # type: ignore[method-assign]
    threading.Thread.start = started  # type: ignore[method-assign,assignment]


def _is_of_a_model(span: Any) -> bool:
    attributes = getattr(span, "attributes", None) or {}
    kind = attributes.get("openinference.span.kind") or attributes.get("gen_ai.operation.name")
    return kind in ("LLM", "chat") or getattr(span, "name", "") in ("ChatCompletion", "Response")


def _written(span: Any) -> dict[str, Any]:
    return {
        "traceId": "",
        "spanId": f"{span.get_span_context().span_id:x}",
        "parentSpanId": f"{span.parent.span_id:x}" if span.parent else "",
        "name": span.name,
        "scope": span.instrumentation_scope.name if span.instrumentation_scope else "",
        "startTimeUnixNano": span.start_time,
        "endTimeUnixNano": span.end_time,
        "attributes": dict(span.attributes or {}),
    }
