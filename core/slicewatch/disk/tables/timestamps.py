"""Moments as people and programs write them. One without a zone is taken as UTC."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

_NUMBER = re.compile(r"\d{9,19}(?:[.,]\d+)?")
# A date cell that lost its format. These are the years 2009 to 2064.
_SPREADSHEET_DAYS = re.compile(r"[45]\d{4}(?:[.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d{2})(?!\d)")
_HAS_A_WHOLE_DATE = re.compile(
    r"\d{4}[/.-]\d{1,2}[/.-]\d{1,2}|\d{1,2}\w{0,2}[ .-]+[A-Za-z]{3,}[ .,-]+\d{2,4}"
    r"|[A-Za-z]{3,}\.? +\d{1,2}\w{0,2},? +(?:[\d:]+ +(?:[A-Z]+ +)?)?\d{4}"
)
_LATEST_SECONDS = 1e11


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
