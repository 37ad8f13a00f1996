"""Spares work on large tables the garbage collector's rescans."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: The default rescans what imports and tables have just built.
OBJECTS_BETWEEN_COLLECTIONS = 500_000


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
