"""CSV and TSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import IO

from slicewatch.disk.tables.header import Header, Vocabulary, find_header, rows_below, table_below
from slicewatch.disk.tables.table import Row, Table
from slicewatch.model import limits
from slicewatch.model.errors import InputError

_SEPARATORS = ",;\t|"
_OPENING_CHARACTERS = 100_000


def read_delimited(source: str, text: str, vocabulary: Vocabulary) -> Table:
    return table_below(source, *_split(source, io.StringIO(text), vocabulary), vocabulary)


def stream_delimited(
    source: str, text: IO[str], vocabulary: Vocabulary
) -> Iterator[tuple[Row, str | None]]:
    """Each row with its flaw, if it has one."""
    return rows_below(source, *_split(source, text, vocabulary), vocabulary)[1]


def _split(
    source: str, text: IO[str], vocabulary: Vocabulary
) -> tuple[Iterator[list[str]], Header]:
    opening = text.read(_OPENING_CHARACTERS)
    text.seek(0)
    separator, spaced, header = layout_of(opening, vocabulary)
    return _records(source, text, separator, spaced), header


def layout_of(text: str, vocabulary: Vocabulary) -> tuple[str, bool, Header]:
    """The separator is the one under which a row holds most of the expected column names."""
    csv.field_size_limit(limits.CELL_CHARACTERS)
    splits = {
        separator: list(csv.reader(io.StringIO(text[:_OPENING_CHARACTERS]), delimiter=separator))
        for separator in _SEPARATORS
    }
    headers = {separator: find_header(rows, vocabulary) for separator, rows in splits.items()}
    separator = max(headers, key=lambda candidate: headers[candidate])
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
