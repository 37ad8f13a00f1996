"""Small pieces of English that messages share."""

import re
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import datetime, tzinfo
from difflib import get_close_matches

#: The reader's time zone. None is this machine's.
ZONE: ContextVar[tzinfo | None] = ContextVar("zone", default=None)
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    if amount >= 0.1 or not amount:
        return f"${amount:,.2f}"
    return f"${amount:.{6 if amount >= 1e-4 else 9}f}".rstrip("0").removesuffix(".")


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def one_line(text: str, length: int) -> str:
    """The start of a text, for a table cell or a message."""
    return clip(" ".join(text[: length * 4].split()), length)


def file_stem(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-") or "slicewatch"


def printable(text: str) -> str:
    """Without the codes that would let a text steer a terminal."""
    return _CONTROL_CODES.sub("�", text)


def when(moment: datetime) -> str:
    return f"{local(moment):%Y-%m-%d %H:%M %Z}"


def local(moment: datetime) -> datetime:
    return moment.astimezone(ZONE.get())


def listing(names: Iterable[str], most: int = 12) -> str:
    shown = [one_line(name, 60) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return (", ".join(shown[:most]) or "none") + rest


def joined(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def suggest(word: str, known: Iterable[str], plural: str) -> str:
    """The nearest known word if one is near, and the words to choose from."""
    options = list(known)
    nearest = get_close_matches(word.lower(), options, n=1)
    guess = f'Did you mean "{nearest[0]}"? ' if nearest else ""
    return f"{guess}{plural}: {listing(options, 20)}."
