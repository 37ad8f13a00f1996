"""Work on many things at once: in batches, and spared the garbage collector's rescans."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
#: The default rescans what imports and tables have just built.
OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def batches(items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The threshold is the calling program's, so it is put back, and a higher one is left alone."""
    before = gc.get_threshold()
    is_low = 0 < before[0] < OBJECTS_BETWEEN_COLLECTIONS
    if is_low:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if is_low:
            gc.set_threshold(*before)
