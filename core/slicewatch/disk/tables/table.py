"""A table of text cells that knows where each row came from."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from slicewatch._util.texts import split_cell
from slicewatch.disk.tables.numbers import AmbiguousNumber, Mark, parse_number
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import listing, one_line, suggest

# Excel writes these in the user's language.
_TRUE = "true yes y 1 x wahr vrai vero verdadero verdadeiro waar sant prawda"
_FALSE = "false no n 0 falsch faux falso onwaar falskt fałsz"
_FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(["", *_FALSE.split()], False)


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
