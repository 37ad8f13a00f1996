"""Reads CSV, TSV, JSON, JSON Lines or a workbook into text cells."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path, PurePath
from typing import IO, Any

from slicewatch._util.texts import TooDeep, load_json, unify_line_ends
from slicewatch.disk.files import OTHER_ENCODINGS, as_utf8, check_size, decode, read_bytes
from slicewatch.disk.tables.table import (
    AS_FOUND,
    Header,
    Layout,
    Row,
    Table,
    Vocabulary,
    find_header,
    refuse_repeats,
    rows_below,
    table_below,
)
from slicewatch.disk.tables.write import OWN_OPENING, unguard, unguard_if_live
from slicewatch.model import limits
from slicewatch.model.errors import InputError

_DELIMITED, JSON_LINES = (".csv", ".tsv", ".txt"), (".jsonl", ".ndjson")
SUFFIXES = (*_DELIMITED, ".json", *JSON_LINES, ".xlsx")
_SEPARATORS = ",;\t|"
_OPENING_CHARACTERS, _DETECTED_CHARACTERS = 100_000, 10_000


def stream_delimited(
    source: str, text: IO[str], vocabulary: Vocabulary
) -> Iterator[tuple[Row, str | None]]:
    """Each row with its flaw, if it has one."""
    return rows_below(source, *_split(source, text, vocabulary), vocabulary)[1]


def _split(
    source: str, text: IO[str], vocabulary: Vocabulary, layout: Layout = AS_FOUND
) -> tuple[Iterator[list[str]], Header]:
    opening = text.read(_OPENING_CHARACTERS)
    text.seek(0)
    separator, spaced, header = layout_of(opening, vocabulary, layout)
    return _records(source, text, separator, spaced), header


def layout_of(
    text: str, vocabulary: Vocabulary, layout: Layout = AS_FOUND
) -> tuple[str, bool, Header]:
    """Known column names say what separates them. Without any, CleverCSV finds the dialect."""
    csv.field_size_limit(limits.CELL_CHARACTERS)
    given = {"tab": "\t", "\\t": "\t"}.get(layout.separator or "", layout.separator)
    if given and (len(given) != 1 or given in '"\r\n'):
        raise InputError('A separator is one character, such as ";", or "tab".')
    splits = {
        separator: list(csv.reader(io.StringIO(text[:_OPENING_CHARACTERS]), delimiter=separator))
        for separator in given or _SEPARATORS
    }
    headers = {
        separator: find_header(rows, vocabulary, layout.header_row)
        for separator, rows in splits.items()
    }
    separator = max(headers, key=lambda candidate: headers[candidate])
    if not (given or headers[separator].recognised):
        from clevercsv import Detector

        dialect = Detector().detect(text[:_DETECTED_CHARACTERS], delimiters=list(_SEPARATORS))
        separator = dialect.delimiter if dialect and dialect.delimiter in headers else ","
    header = headers[separator]
    # A header typed as "id, question" shows that the space belongs to the separator.
    later_names = splits[separator][header.index][1:] if header.width else []
    spaced = bool(later_names) and all(name.startswith(" ") for name in later_names)
    return separator, spaced, header


def _records(
    source: str, lines: Iterable[str], separator: str, spaced: bool
) -> Iterator[list[str]]:
    number = 1
    try:
        for record in csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced):
            yield record
            number += 1
    except csv.Error as error:
        problem = (
            f"a cell is over the limit of {limits.CELL_CHARACTERS:,} characters. Shorten it."
            if "field limit" in str(error)
            else "a quoted cell does not end where it should. Close its quote, and write a "
            'quote inside it as "".'
        )
        raise InputError(f"{source}, row {number}: {problem}") from None


class _WrittenNumber(float):
    """Keeps 1.10 as it was written, since every cell is text."""

    def __init__(self, written: str) -> None:
        self.written = written


def _json_items(source: str, text: str) -> Iterator[tuple[int, Any]]:
    items = parse_json(source, text)
    if isinstance(items, dict) and len(items) == 1:
        (items,) = items.values()
    if not isinstance(items, list):
        raise InputError(
            f"{source}: a JSON table is an array with one object a row. Put [ ] around the rows."
        )
    return enumerate(items, start=1)


def _json_lines(source: str, text: str) -> Iterator[tuple[int, Any]]:
    lines = enumerate(text.split("\n"), start=1)
    return ((number, parse_json(source, line, number)) for number, line in lines if line.strip())


def parse_json(source: str, text: str, first_line: int = 1) -> Any:
    try:
        return load_json(text, parse_float=_WrittenNumber, parse_constant=_constant)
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
    except ValueError as flaw:
        said = flaw if isinstance(flaw, TooDeep) else "a number is too long"
        raise InputError(
            f"{source}, line {first_line}: {said}. Write that part as a string."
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


def read_table(path: Path, vocabulary: Vocabulary, encoding: str | None = None) -> Table:
    return parse_table(
        str(path), read_bytes(path, limits.TABLE_BYTES), vocabulary, Layout(encoding)
    )


def parse_table(
    source: str, content: bytes, vocabulary: Vocabulary, layout: Layout = AS_FOUND
) -> Table:
    """`source` is the file's name, whose ending gives the format."""
    check_size(source, len(content), limits.TABLE_BYTES)
    content = as_utf8(source, content, layout.encoding)
    suffix = PurePath(source).suffix.lower()
    if suffix == ".xlsx":
        from slicewatch.disk.tables.workbook import read_workbook

        table = read_workbook(source, content, vocabulary, layout.header_row)
    elif suffix in SUFFIXES:
        try:
            text = decode(source, content)
        except InputError as flaw:
            raise InputError(
                f'{flaw} Or name its "encoding", such as {" or ".join(OTHER_ENCODINGS)}.'
            ) from None
        if suffix in _DELIMITED:
            records, header = _split(source, io.StringIO(text), vocabulary, layout)
            table = table_below(source, records, header, vocabulary)
        else:
            items = _json_lines(source, text) if suffix in JSON_LINES else _json_items(source, text)
            table = table_of(source, items, vocabulary)
    else:
        raise InputError(f"{source}: unknown kind of table. Save it as {', '.join(SUFFIXES)}.")
    if not table.rows:
        raise InputError(f"{source}: the table has no rows. Add a header and at least one row.")
    plain = unguard if content.startswith(OWN_OPENING) else unguard_if_live
    may_be_guarded = suffix in _DELIMITED and b"'" in content
    for row in table.rows:
        if may_be_guarded:
            row.cells.update({column: plain(cell) for column, cell in row.cells.items()})
        if max(map(len, row.cells.values())) > limits.CELL_CHARACTERS:
            raise row.error(
                f"a cell is over the limit of {limits.CELL_CHARACTERS:,} characters. Shorten it."
            )
    return table
