"""Finds a text that is to be forgotten, however it is spelled, and takes it out."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from operator import eq
from typing import Any
from urllib.parse import quote

from slicewatch.model.erasure import FORGOTTEN

_SHORTEST_QUOTE = 24
_OUR_TOKEN = re.compile(
    r"(sha256:)?[0-9a-f]{64}|(run|rel|job|cal|cmp|inc)-[0-9a-f]{8,}|\d{4}-\d\d-\d\dT[\d:.+Z-]+"
)
#: A lone word is a setting or a state, such as "exact" or "block", except under these keys.
_WORD = re.compile(r"[a-z0-9_]+")
_PROSE = """note reason reasons content value pattern rubric input expected baseline_output
candidate_output output before after title about error said commonest_error category"""
_PROSE_KEYS = frozenset(_PROSE.split())
#: Rows are found by these, so a text in one of them stays.
_NAMES = frozenset(["suite", "name", "judge", "audit_set", "raters", "dimension", "target", "sha"])
_PIECE = re.compile(r"\s+|\\+|[sS]{2}|.")
_WHITE_SPACE = r"(?:[\s+]|%20|\\{1,4}(?:[nrtf]|u(?:00a0|200[0-9a]|202[89f]|205f|3000)))+"
#: What people write for one another, although lower case and upper case don't lead there.
_ALIKE = [("ss", "ß", "ẞ"), ("i", "ı", "İ"), ("σ", "ς"), ("'", "’", "‘", "ʼ")]


class TextFinder:
    def __init__(self, text: str | None) -> None:
        self._pattern = re.compile(_any_spelling(text), re.IGNORECASE) if text else None
        self._quotes: list[str] = []
        #: The ids of erased cases that hold the text.
        self.ids: set[str] = set()

    def add_quotes(self, texts: Iterable[str]) -> None:
        """What erased cases asked, which a report or a note may repeat, whole or cut short."""
        both = {form for text in texts for form in (text, " ".join(text.split()))}
        self._quotes = [each for each in both if len(each) >= _SHORTEST_QUOTE]

    def is_in(self, value: Any) -> bool:
        return bool(self._pattern and any(map(self._pattern.search, _texts_in(value))))

    def taken_from(self, value: Any, key: str = "reason", *, quotes: bool = True) -> Any:
        if isinstance(value, dict):
            return {
                self.taken_from(name, "", quotes=False): self.taken_from(each, name, quotes=quotes)
                for name, each in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.taken_from(each, key, quotes=quotes) for each in value]
        if not isinstance(value, str) or key in _NAMES or _OUR_TOKEN.fullmatch(value):
            return value
        if _WORD.fullmatch(value) and key not in _PROSE_KEYS and value not in self.ids:
            return value
        for each in self._quotes if quotes else ():
            value = _without(value, each)
        return self._pattern.sub(FORGOTTEN, value) if self._pattern else value


def without_cases(value: Any, cases: Collection[str]) -> Any:
    """Blanks what a document quotes of these cases and their answers, and keeps its figures."""
    if isinstance(value, list):
        return [without_cases(each, cases) for each in value]
    if not isinstance(value, dict):
        return value
    about = value.get("case", value.get("subject"))
    is_erased = isinstance(about, str) and about in cases and value.get("kind") != "limit"
    return {
        key: FORGOTTEN
        if is_erased and key in _PROSE_KEYS and isinstance(each, str) and each
        else without_cases(each, cases)
        for key, each in value.items()
    }


def _any_spelling(text: str) -> str:
    """A pattern for any white space, letter case and kind of accent, also in JSON or a URL."""
    pieces = _PIECE.findall(unicodedata.normalize("NFC", text))
    return "".join(_WHITE_SPACE if each.isspace() else _spellings(each) for each in pieces)


def _spellings(piece: str) -> str:
    if piece.startswith("\\"):
        return rf"\\{{{len(piece)},{4 * len(piece)}}}"
    alike = next((group for group in _ALIKE if piece in group or piece.lower() in group), ())
    cased = {case(each) for each in (piece, *alike) for case in (str, str.lower, str.upper)}
    forms = {unicodedata.normalize(form, each) for each in cased for form in ("NFC", "NFD")}
    escaped = {json.dumps(each)[1:-1] for each in forms} - forms
    forms |= {quote(each, safe="", errors="replace") for each in forms}
    # JSON inside JSON doubles each backslash, and escapes a quote again.
    patterns = [
        *map(re.escape, sorted(forms, key=len, reverse=True)),
        *(re.escape(each).replace(r"\\", r"\\{1,4}") for each in escaped),
    ]
    return f"(?:{'|'.join(patterns)})"


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (key for key in value if not (key.isidentifier() and key.islower()))
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from _texts_in(each)
    elif isinstance(value, str) and not _OUR_TOKEN.fullmatch(value):
        yield value
    elif type(value) is int and abs(value) >= 10**6:  # such as a phone number in a tool's call
        yield str(value)


def _without(text: str, quote: str) -> str:
    at = 0
    while (at := text.find(quote[:_SHORTEST_QUOTE], at)) >= 0:
        same = takewhile(bool, map(eq, text[at : at + len(quote)], quote))
        end = at + sum(same)
        if end - at == len(quote) or text[end:].lstrip().startswith("…"):
            text = text[:at] + FORGOTTEN + text[end:]
        at += 1
    return text
