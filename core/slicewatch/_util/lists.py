"""Several texts in one cell."""

import json
from collections.abc import Sequence


def join_texts(texts: Sequence[str]) -> str:
    """The cell that `split_texts` reads back as these texts."""
    if len(texts) == 1 and split_texts(texts[0]) == tuple(texts):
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
