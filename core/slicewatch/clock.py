"""Internal. The time by which the engine dates what it stores.

The sample suite's judges import it, so exported copies of that suite need it under this name.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

_behind = timedelta()


def now() -> datetime:
    return datetime.now(UTC) - _behind


@contextmanager
def set_back(by: timedelta) -> Iterator[None]:
    """For the demo, whose month of history is made in seconds."""
    global _behind
    _behind = by
    try:
        yield
    finally:
        _behind = timedelta()


def today() -> int:
    """The ordinal day in UTC."""
    return now().toordinal()
