"""Finds a table's header by the column names that its reader expects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from slicewatch.disk.tables.table import Row, Table, refuse_repeats
from slicewatch.model import limits
from slicewatch.model.errors import InputError

# It ends a table that was pasted from a chat.
_FENCE = "```"


class Vocabulary:
    """Expected column names, and prefixes such as `tag:`. Both match in any letter case."""

    def __init__(self, names: Iterable[str], prefixes: Iterable[str] = ()) -> None:
        self._exact = set(names)
        self._by_loose_name = {_loosen(name): name for name in sorted(self._exact)}
        self._prefixes = set(prefixes)

    def recognise(self, written: str) -> str | None:
        name = written.strip()
        prefix, colon, rest = (part.strip() for part in name.lower().partition(":"))
        if colon and prefix in self._prefixes:
            return f"{prefix}:{rest}"
        return name if name in self._exact else self._by_loose_name.get(_loosen(name))

    def name(self, written: str) -> str:
        return self.recognise(written) or written.strip()


def _loosen(name: str) -> str:
    return "_".join(name.lower().split())


@dataclass(frozen=True, order=True)
class Header:
    """Ordered by how much a row looks like the header."""

    recognised: int
    width: int
    earliness: int

    @property
    def index(self) -> int:
        return -self.earliness


def find_header(records: Iterable[Sequence[str]], vocabulary: Vocabulary) -> Header:
    candidates = [Header(0, 0, 0)]
    for index, record in enumerate(islice(records, limits.ROWS_ABOVE_HEADER + 1)):
        filled = [cell for cell in record if cell.strip()]
        recognised = len({vocabulary.recognise(cell) for cell in filled} - {None})
        candidates.append(Header(recognised, len(filled), -index))
    return max(candidates)


def table_below(
    source: str, records: Iterable[Sequence[str]], header: Header, vocabulary: Vocabulary
) -> Table:
    if not header.recognised:
        _refuse_a_late_header(source, records := list(records), vocabulary)
    columns, found = rows_below(source, records, header, vocabulary)
    rows = []
    for row, flaw in found:
        if flaw:
            raise row.error(flaw)
        rows.append(row)
    return Table(source, columns, rows)


def _refuse_a_late_header(
    source: str, records: Sequence[Sequence[str]], vocabulary: Vocabulary
) -> None:
    for number, record in enumerate(records, start=1):
        if len({vocabulary.recognise(cell) for cell in record} - {None}) > 1:
            raise InputError(
                f"{source}, row {number}: this looks like the header, but at most "
                f"{limits.ROWS_ABOVE_HEADER} rows may stand above one. Remove some."
            )


def rows_below(
    source: str, records: Iterable[Sequence[str]], header: Header, vocabulary: Vocabulary
) -> tuple[list[str], Iterator[tuple[Row, str | None]]]:
    """The columns, and each row that is not empty with its flaw, if it has one."""
    numbered = islice(enumerate(records, start=1), header.index, None)
    header_number, written = next(numbered, (1, ()))
    names = [vocabulary.name(cell) for cell in written]
    columns = [name for name in names if name]
    refuse_repeats(source, header_number, columns)
    rows = (
        (
            Row(source, number, {n: cell for n, cell in zip(names, record, strict=False) if n}),
            _unnamed_cell(names, record),
        )
        for number, record in numbered
        if any(map(str.strip, record)) and list(record) != [_FENCE]
    )
    return columns, rows


def _unnamed_cell(names: Sequence[str], record: Sequence[str]) -> str | None:
    for position, cell in enumerate(record):
        is_an_index = position == 0 and cell.isdecimal()  # as DataFrame.to_csv writes one
        if (position >= len(names) or not names[position]) and cell.strip() and not is_an_index:
            return (
                f"cell {position + 1} has no column name above it. Name that column, or put "
                "double quotes around a text that holds the separator."
            )
    return None
