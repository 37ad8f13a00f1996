"""A table of text cells that knows where each row came from, and how its header is found."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from slicewatch._util.texts import split_cell
from slicewatch.disk.tables.values import AmbiguousNumber, Mark, parse_number
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import listing, one_line, suggest

# Excel writes these in the user's language.
_TRUE = "true yes y 1 x wahr vrai vero verdadero verdadeiro waar sant prawda"
_FALSE = "false no n 0 falsch faux falso onwaar falskt fałsz"
_FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(["", *_FALSE.split()], False)
# It ends a table that was pasted from a chat.
_FENCE = "```"


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    number: int
    cells: dict[str, str]

    def error(self, problem: str) -> InputError:
        if not self.source:  # typed into a form
            return InputError(problem[0].upper() + problem[1:])
        return InputError(f"{self.source}, row {self.number}: {problem}")

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def word(self, column: str) -> str:
        return self.text(column).strip()

    def amount(self, column: str, most: float = math.inf, mark: Mark | None = None) -> float | None:
        """A number from 0 to `most`, with a decimal point or comma. None if the cell is empty."""
        written = self.word(column)
        if not written:
            return None
        is_percent = most == 1 and written.endswith("%")
        unit = "%" if is_percent else "ms" * column.endswith("_ms")
        try:
            value = parse_number(
                written.removesuffix(unit).removeprefix("$" * (column == "cost")), mark
            )
            value = round(value / 100, 12) if is_percent else value
        except AmbiguousNumber:
            raise self.error(
                f'{column} is "{written}", which could be {written.replace(",", "")} or '
                f"{written.replace(',', '.')}. Write the one that you mean."
            ) from None
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and 0 <= value <= most):
            span = "of 0 or more" if most == math.inf else f"from 0 to {most:g}"
            raise self.error(
                f'{column} is "{one_line(written, 40)}". Write a plain number {span}, '
                "or leave the cell empty."
            )
        return value

    def flag(self, column: str) -> bool:
        written = self.word(column)
        if written.lower() not in _FLAGS:
            raise self.error(f'{column} is "{one_line(written, 40)}". Write true or false.')
        return _FLAGS[written.lower()]

    def texts(self, column: str) -> tuple[str, ...]:
        return split_cell(self.text(column))


@dataclass(frozen=True)
class Layout:
    """What a user says of a file. The rest is found out, but for the encoding."""

    encoding: str | None = None
    separator: str | None = None
    #: Counted from 1.
    header_row: int | None = None


AS_FOUND = Layout()


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: list[Row]

    def require(self, column: str, purpose: str) -> None:
        if column not in self.columns:
            raise self.rows[0].error(
                f'{purpose}, but there is no "{column}" column. Columns: {listing(self.columns)}.'
            )

    def renamed(self, mapping: Mapping[str, str], spelled: Callable[[str], str]) -> "Table":
        """`mapping` gives columns another name, or "" to leave them out."""
        names = {column: column for column in self.columns}
        for column, new in mapping.items():
            if spelled(column) not in names:
                advice = suggest(column, self.columns, "Columns")
                raise InputError(f'{self.source}: there is no "{column}" column to map. {advice}')
            names[spelled(column)] = spelled(new)
        columns = [new for new in names.values() if new]
        refuse_repeats(self.source, 1, columns)
        rows = [
            Row(
                row.source,
                row.number,
                {names[c]: cell for c, cell in row.cells.items() if names[c]},
            )
            for row in self.rows
        ]
        return Table(self.source, columns, rows)


def refuse_repeats(source: str, number: int, columns: Iterable[str]) -> None:
    seen = set()
    for column in columns:
        if column in seen:
            raise InputError(
                f'{source}, row {number}: two columns are named "{column}". Rename or remove one.'
            )
        seen.add(column)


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


def find_header(
    records: Iterable[Sequence[str]], vocabulary: Vocabulary, row: int | None = None
) -> Header:
    candidates = [Header(0, 0, 0)]
    for index, record in enumerate(islice(records, limits.ROWS_ABOVE_HEADER + 1)):
        filled = [cell for cell in record if cell.strip()]
        recognised = len({vocabulary.recognise(cell) for cell in filled} - {None})
        candidates.append(Header(recognised, len(filled), -index))
    if row is not None and not 0 < row < len(candidates):
        raise InputError(f"The header can be in row 1 to {len(candidates) - 1}, not in {row}.")
    return candidates[row] if row else max(candidates)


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
