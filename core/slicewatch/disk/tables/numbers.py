"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Mark = Literal[".", ","]
_OTHER: dict[str, Mark] = {".": ",", ",": "."}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+")


class AmbiguousNumber(ValueError):
    """4,292, where nothing says whether the comma groups thousands."""


def parse_number(written: str, mark: Mark | None = None) -> float:
    """Raises ValueError. `mark` is the decimal mark of its column, if that is known."""
    text = _plain(written)
    if either := _EITHER_WAY.fullmatch(text):
        if mark is None and either[1] == ",":
            raise AmbiguousNumber(text)
        text = text.replace(_OTHER[mark or "."], "")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return float(text.replace(",", "."))


def decimal_mark(column: Iterable[str]) -> Mark | None:
    """What the column's unambiguous numbers show, if they agree."""
    shown = set()
    for text in map(_plain, column):
        if _EITHER_WAY.fullmatch(text):
            continue
        if grouped := _GROUPED.fullmatch(text):
            shown.add(grouped[2] or _OTHER.get(grouped[1]))
        elif decimal := _DECIMAL.fullmatch(text):
            shown.add(decimal[1])
    marks = [mark for mark in _OTHER.values() if mark in shown]
    return marks[0] if len(marks) == 1 else None


def _plain(written: str) -> str:
    return unicodedata.normalize("NFKC", written).strip()
