"""Reads any supported table into text cells."""

from pathlib import Path, PurePath

from slicewatch.disk.tables.delimited import read_delimited
from slicewatch.disk.tables.header import Vocabulary
from slicewatch.disk.tables.json_rows import read_json, read_json_lines
from slicewatch.disk.tables.table import Table
from slicewatch.disk.tables.write import OWN_OPENING, unguard
from slicewatch.disk.text import ENCODINGS, as_utf8, check_size, decode, read_bytes
from slicewatch.model import limits
from slicewatch.model.errors import InputError

_TEXT_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}
SUFFIXES = (*_TEXT_READERS, ".xlsx")


def read_table(path: Path, vocabulary: Vocabulary, encoding: str | None = None) -> Table:
    return parse_table(str(path), read_bytes(path, limits.TABLE_BYTES), vocabulary, encoding)


def parse_table(
    source: str, content: bytes, vocabulary: Vocabulary, encoding: str | None = None
) -> Table:
    """`source` is the file's name, whose ending gives the format."""
    check_size(source, len(content), limits.TABLE_BYTES)
    content = as_utf8(source, content, encoding)
    suffix = PurePath(source).suffix.lower()
    if suffix == ".xlsx":
        from slicewatch.disk.tables.workbook import read_workbook

        table = read_workbook(source, content, vocabulary)
    elif suffix in _TEXT_READERS:
        try:
            text = decode(source, content)
        except InputError as flaw:
            raise InputError(
                f'{flaw} Or name its "encoding", such as {" or ".join(ENCODINGS[1:])}.'
            ) from None
        table = _TEXT_READERS[suffix](source, text, vocabulary)
    else:
        raise InputError(f"{source}: unknown kind of table. Save it as {', '.join(SUFFIXES)}.")
    if not table.rows:
        raise InputError(f"{source}: the table has no rows. Add a header and at least one row.")
    ours = content.startswith(OWN_OPENING)
    for row in table.rows:
        if ours:
            row.cells.update({column: unguard(cell) for column, cell in row.cells.items()})
        if max(map(len, row.cells.values())) > limits.CELL_CHARACTERS:
            raise row.error(
                f"a cell is over the limit of {limits.CELL_CHARACTERS:,} characters. Shorten it."
            )
    return table
