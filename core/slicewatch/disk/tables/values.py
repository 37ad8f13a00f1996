"""Numbers and moments as people and programs write them. A moment without a zone is in UTC."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

Mark = Literal[".", ","]
_OTHER: dict[str, Mark] = {".": ",", ",": "."}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+")
_NUMBER = re.compile(r"\d{9,19}(?:[.,]\d+)?")
# A date cell that lost its format. These are the years 2009 to 2064.
_SPREADSHEET_DAYS = re.compile(r"[45]\d{4}(?:[.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d{2})(?!\d)")
_HAS_A_WHOLE_DATE = re.compile(
    r"\d{4}[/.-]\d{1,2}[/.-]\d{1,2}|\d{1,2}\w{0,2}[ .-]+[A-Za-z]{3,}[ .,-]+\d{2,4}"
    r"|[A-Za-z]{3,}\.? +\d{1,2}\w{0,2},? +(?:[\d:]+ +(?:[A-Z]+ +)?)?\d{4}"
)
_LATEST_SECONDS = 1e11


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


class AmbiguousDate(ValueError):
    """03/04/2026, where nothing says which is the month."""


def parse_timestamp(written: Any, day_first: bool | None = None) -> datetime:
    """Raises ValueError. A number counts seconds, or their thousandths down to nanoseconds."""
    if isinstance(written, datetime):
        return written
    text = str(written).strip()
    if _SPREADSHEET_DAYS.fullmatch(text):
        days = float(text.replace(",", "."))
        return datetime(1899, 12, 30, tzinfo=UTC) + timedelta(seconds=round(days * 86_400))
    if _NUMBER.fullmatch(text):
        seconds = float(text.replace(",", "."))
        while seconds >= _LATEST_SECONDS:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_loosely(text, day_first)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def shows_day_first(written: Any) -> bool | None:
    """None if this date does not tell. Dates with dots always have the day first."""
    if found := _DAY_AND_MONTH.match(str(written).strip()):
        if found[2] == "." or int(found[1]) > 12:
            return True
        if int(found[3]) > 12:
            return False
    return None


def _parse_loosely(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser

    if found := _DAY_AND_MONTH.match(text):
        shown = shows_day_first(text)
        day_first = day_first if shown is None else shown
        if day_first is None and int(found[1]) != int(found[3]):
            raise AmbiguousDate(text)
    elif not _HAS_A_WHOLE_DATE.search(text):  # dateutil would fill in what is missing from today
        raise ValueError(text)
    try:
        return parser.parse(text, dayfirst=bool(found and day_first), tzinfos=_zone)
    except OverflowError:
        raise ValueError(text) from None


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"{name} names several zones")
    return offset
