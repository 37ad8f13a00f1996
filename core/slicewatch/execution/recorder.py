"""Stores samples as they arrive, on a thread of its own so that no write counts as latency."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from slicewatch.clock import now
from slicewatch.model.run import PENDING
from slicewatch.model.target import Reply, Request
from slicewatch.model.transcript import Transcript
from slicewatch.scorers.grading import ends_in_thought
from slicewatch.store import jobs, samples
from slicewatch.store.database import Store

_SECONDS_BETWEEN_WRITES = 0.2
_MOST_WAITING = 5_000


class Recorder:
    def __init__(
        self,
        store: Store,
        run: str,
        on_stored: Callable[[int, int], None],
        on_batch: Callable[[list[dict[str, Any]]], None],
    ) -> None:
        """`on_stored` gets how many samples a write held, and how many of them are errors."""
        self._on_batch = on_batch
        self._store = store
        self._run = run
        self._on_stored = on_stored
        self._waiting: deque[dict[str, Any]] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing)
        self._failure: Exception | None = None
        self.cancelled = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        if self._failure:
            raise self._failure

    @property
    def must_stop(self) -> bool:
        return self.cancelled or self._failure is not None

    @property
    def is_behind(self) -> bool:
        return len(self._waiting) > _MOST_WAITING

    def add_reply(self, request: Request, reply: Reply) -> None:
        extras = {name: getattr(reply, name) for name in ("context", "recorded_scores", "messages")}
        self._add(
            request,
            outcome=PENDING,
            output=_storable(reply.output),
            latency_ms=reply.latency_ms,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=reply.cost,
            truncated=reply.truncated or ends_in_thought(reply.output),
            details={**reply.details, **{name: value for name, value in extras.items() if value}},
        )

    def add_error(self, request: Request, error: str, turns: Transcript | None) -> None:
        details = {"messages": turns} if turns else {}
        self._add(request, outcome="error", error=_storable(error), details=details)

    def _add(self, request: Request, **values: Any) -> None:
        # One insert takes rows of one shape.
        blank = dict.fromkeys(
            ["output", "error", "latency_ms", "input_tokens", "output_tokens", "cost"]
        )
        key = {"run": self._run, "case_id": request.case, "repeat": request.repeat}
        self._waiting.append(
            {**key, **blank, "truncated": False, "details": {}, "created_at": now(), **values}
        )

    def _keep_writing(self) -> None:
        try:
            while not self._closing.wait(_SECONDS_BETWEEN_WRITES):
                self._write()
                self.cancelled = jobs.is_cancelled(self._store)
            self._write()
        except Exception as error:
            self._failure = error

    def _write(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if batch:
            samples.add(self._store, batch)
            self._on_batch(batch)
            self._on_stored(len(batch), sum(row["outcome"] == "error" for row in batch))


def _storable(text: str) -> str:
    """A reply that was cut inside an emoji holds half a character, which UTF-8 can't."""
    return text.encode(errors="replace").decode()
