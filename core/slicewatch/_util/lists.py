"""Several texts in one cell."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress


def join_texts(texts: Sequence[str]) -> str:
    """The cell that `split_cell` and `split_texts` read back as these texts."""
    if len(texts) == 1 and split_cell(texts[0]) == tuple(texts):
        return texts[0]
    return json.dumps(list(texts), ensure_ascii=False) if texts else ""


def split_texts(cell: str) -> tuple[str, ...]:
    """The items of a JSON array of strings. Any other cell is one text."""
    if cell.lstrip().startswith("["):
        try:
            items = json.loads(cell)
        except (ValueError, RecursionError):
            return (cell,)
        if all(isinstance(item, str) for item in items):
            return tuple(items)
    return (cell,) if cell else ()


def split_cell(cell: str) -> tuple[str, ...]:
    """Also a list as pandas writes one. Not for an expected answer, which may be that very text."""
    if cell.startswith("['") or (
        cell.startswith('["') and "'" in cell and split_texts(cell) == (cell,)
    ):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = ast.literal_eval(cell)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return tuple(items)
    return split_texts(cell)
