"""One pass over a store that changes it or only counts, and the text that it looks for."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from operator import eq
from typing import Any

from sqlalchemy import Table, func, select
from sqlmodel import Session

from slicewatch.model.erasure import FORGOTTEN, Erasure
from slicewatch.store import schema
from slicewatch.store.database import Store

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
_WHITE_SPACE = r"(?:\s|\\{1,4}(?:[nrtf]|u(?:00a0|200[0-9a]|202[89f]|205f|3000)))+"
#: What people write for one another, although lower case and upper case don't lead there.
_ALIKE = [("ss", "ß", "ẞ"), ("i", "ı", "İ"), ("σ", "ς"), ("'", "’", "‘", "ʼ")]
OnStep = Callable[[int, int], None]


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
        if isinstance(value, list):
            return [self.taken_from(each, key, quotes=quotes) for each in value]
        if not isinstance(value, str) or key in _NAMES or _OUR_TOKEN.fullmatch(value):
            return value
        if _WORD.fullmatch(value) and key not in _PROSE_KEYS and value not in self.ids:
            return value
        for quote in self._quotes if quotes else ():
            value = _without(value, quote)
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
    """A pattern for it with any white space, letter case and kind of accent, also inside JSON."""
    pieces = _PIECE.findall(unicodedata.normalize("NFC", text))
    return "".join(_WHITE_SPACE if each.isspace() else _spellings(each) for each in pieces)


def _spellings(piece: str) -> str:
    if piece.startswith("\\"):
        return rf"\\{{{len(piece)},{4 * len(piece)}}}"
    alike = next((group for group in _ALIKE if piece in group or piece.lower() in group), ())
    cased = {case(each) for each in (piece, *alike) for case in (str, str.lower, str.upper)}
    forms = {unicodedata.normalize(form, each) for each in cased for form in ("NFC", "NFD")}
    escaped = {json.dumps(each)[1:-1] for each in forms} - forms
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


class Sweep:
    def __init__(self, store: Store, session: Session, *, for_real: bool) -> None:
        self.store, self.session, self.for_real = store, session, for_real
        self.execute = session.connection().execute
        self.goes, self.stays = Counter[str](), Counter[str]()
        self._tables = schema.whole().tables

    def table(self, name: str) -> Table:
        return self._tables[name]

    def rows(self, name: str, /, *columns: str, **equal: Any) -> Sequence[Any]:
        """With these columns, or with all. A list as a value means any of its values."""
        table = self.table(name)
        query = select(*(table.c[each] for each in columns)) if columns else select(table)
        return self.execute(query.where(*self._where(table, equal))).all()

    def each_row(self, name: str, *columns: str) -> Iterator[Any]:
        """For a table that may not fit in memory. It must not be changed meanwhile."""
        query = select(*(self.table(name).c[each] for each in columns))
        yield from self.execute(query.execution_options(yield_per=2_000))

    def change(self, name: str, row: Any, /, **values: Any) -> None:
        table = self.table(name)
        key = {column.name: getattr(row, column.name) for column in table.primary_key}
        self.write(table.update().where(*self._where(table, key)).values(**values))

    def remove(self, name: str, kind: str | None = None, /, *more: Any, **equal: Any) -> None:
        """`kind` is what the rows count as."""
        table = self.table(name)
        where = [*self._where(table, equal), *more]
        if kind:
            counting = select(func.count()).select_from(table).where(*where)
            self.goes[kind] += self.execute(counting).scalar_one()
        self.write(table.delete().where(*where))

    def write(self, statement: Any, rows: Sequence[Any] | None = None) -> None:
        if self.for_real and rows != []:
            self.execute(statement, rows)

    def result(self, **more: Any) -> Erasure:
        return Erasure(done=self.for_real, goes=dict(+self.goes), stays=dict(+self.stays), **more)

    @staticmethod
    def _where(table: Table, equal: dict[str, Any]) -> list[Any]:
        return [
            table.c[name].in_(value) if isinstance(value, list) else table.c[name] == value
            for name, value in equal.items()
        ]


@contextmanager
def sweeping(store: Store, *, for_real: bool) -> Iterator[Sweep]:
    store.actor.require("admin")
    with store.writing() if for_real else store.reading() as session:
        yield Sweep(store, session, for_real=for_real)
