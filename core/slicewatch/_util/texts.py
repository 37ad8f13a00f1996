"""Structure in plain text: `{{variable}}` templates, several texts in a cell, and models' JSON."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

_VARIABLE = re.compile(r"\{\{ *(\w(?:[\w .-]{0,98}\w)?) *\}\}")
_IN_SINGLE_BRACES = re.compile(r"(?<!\{)\{ *(\w+) *\}")
_FENCE = re.compile(r"\A\s*```(?:json)?\s*\n(.*)```\s*\Z", re.DOTALL | re.IGNORECASE)


def variables_in(template: str) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(template)))


def in_single_braces(template: str) -> list[str]:
    return _IN_SINGLE_BRACES.findall(template)


def fill(template: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda match: values[match[1]], template)


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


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


def parse_json(text: str) -> Any:
    """It may stand in a code fence. Raises ValueError."""
    fenced = _FENCE.match(text)
    try:
        return json.loads(fenced[1] if fenced else text, parse_constant=int)  # int("NaN") raises
    except RecursionError:
        raise ValueError("nested too deeply") from None


def same_json(first: Any, second: Any) -> bool:
    """1 equals 1.0, but not true."""
    waiting = [(first, second)]
    while waiting:
        one, other = waiting.pop()
        if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
            waiting += [(value, other[key]) for key, value in one.items()]
        elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
            waiting += zip(one, other, strict=True)
        elif isinstance(one, bool) != isinstance(other, bool) or one != other:
            return False
    return True
