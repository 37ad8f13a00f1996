"""A batch of calls at a provider, which costs half and may take a day."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

#: In the details of a reply that came in one. Its cost is as listed, and so like any other's.
BATCHED = "batched"
SHARE_PAID = 0.5
AT_ONCE = 10_000


@dataclass
class Submitted:
    mark: str
    #: The hash of its provider and address, and the settings by which it can be cancelled.
    place: str
    connection: dict[str, Any]
    run: str
    items: list[str]
    at: float
    #: None from just before it is sent until the provider has answered.
    batch: str | None = None
    is_read: bool = False


class Ledger(Protocol):
    """A job's batches, in the store."""

    def usable(self, place: str, run: str) -> list[Submitted]: ...
    def keep(self, submitted: Submitted) -> None: ...
    def drop(self, submitted: Submitted) -> None: ...
    def is_cancelled(self) -> bool: ...


#: Without one, nothing would remember a batch, so calls are made directly.
LEDGER: ContextVar[Ledger | None] = ContextVar("ledger", default=None)
RUN = ContextVar("run", default="")
