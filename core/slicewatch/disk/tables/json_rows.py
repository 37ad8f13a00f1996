"""JSON and JSON Lines: one object a row."""

import json
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from slicewatch._util.texts import unify_line_ends
from slicewatch.disk.tables.header import Vocabulary
from slicewatch.disk.tables.table import Row, Table, refuse_repeats
from slicewatch.model.errors import InputError


class _WrittenNumber(float):
    """Keeps 1.10 as it was written, since every cell is text."""

    def __init__(self, written: str) -> None:
        self.written = written


def read_json(source: str, text: str, vocabulary: Vocabulary) -> Table:
    items = parse_json(source, text)
    if isinstance(items, dict) and len(items) == 1:
        (items,) = items.values()
    if not isinstance(items, list):
        raise InputError(
            f"{source}: a JSON table is an array with one object a row. Put [ ] around the rows."
        )
    return table_of(source, enumerate(items, start=1), vocabulary)


def read_json_lines(source: str, text: str, vocabulary: Vocabulary) -> Table:
    lines = enumerate(text.split("\n"), start=1)
    items = ((number, parse_json(source, line, number)) for number, line in lines if line.strip())
    return table_of(source, items, vocabulary)


def parse_json(source: str, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text, parse_float=_WrittenNumber, parse_constant=_constant)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {first_line + error.lineno - 1}: this is not valid JSON "
            f"({error.msg}, column {error.colno}). Correct it there."
            + (
                ' A file with one object a line must end in ".jsonl".'
                if error.msg == "Extra data"
                else ""
            )
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{source}, line {first_line}: a value is nested too deeply or a number is too "
            "long. Write it as a string."
        ) from None


def _constant(name: str) -> float | None:
    """Python writes a missing value as a bare NaN."""
    return None if name == "NaN" else float(name)


def table_of(source: str, items: Iterable[tuple[int, Any]], vocabulary: Vocabulary) -> Table:
    rows = []
    for number, item in items:
        row = Row(source, number, {})
        if not isinstance(item, dict):
            raise row.error('this is not an object. Write it as {"column": "value"}.')
        names = [vocabulary.name(key) for key in item]
        refuse_repeats(source, number, names)
        row.cells.update(zip(names, map(as_text, item.values()), strict=True))
        try:
            "".join([*names, *row.cells.values()]).encode()
        except UnicodeEncodeError:
            raise row.error("a \\u escape holds half a character. Remove it.") from None
        if any(cell.strip() for cell in row.cells.values()):
            rows.append(row)
    return Table(source, list(dict.fromkeys(name for row in rows for name in row.cells)), rows)


def as_text(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return unify_line_ends(value)
        case _WrittenNumber():
            return value.written
        case Decimal():
            return str(value)
        case _:
            return json.dumps(value, ensure_ascii=False, default=float)
