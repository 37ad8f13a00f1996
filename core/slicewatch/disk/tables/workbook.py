"""Excel workbooks."""

import io
import re
from collections.abc import Sequence
from datetime import datetime, time
from typing import Any
from zipfile import BadZipFile, ZipFile

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from slicewatch._util.texts import unify_line_ends
from slicewatch.disk.files import check_size
from slicewatch.disk.packed import is_plainly_packed
from slicewatch.disk.tables.table import Header, Table, Vocabulary, find_header, table_below
from slicewatch.model import limits
from slicewatch.model.errors import InputError

_NO_VALUE = "\uffff"  # not a character, so no real cell starts with it
_MOST_CHARACTERS = 32_767
_NOT_KEPT = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_")
_PADDED_FORMAT = re.compile(r"0+(?:\.(0+))?")


def sheet_of_table(
    source: str, content: bytes, vocabulary: Vocabulary, row: int | None = None
) -> tuple[str, list[list[str]], Header]:
    """The visible sheet whose header holds most of the expected column names."""
    sheets = _visible_sheets(source, content)
    headers = {title: find_header(records, vocabulary) for title, records in sheets.items()}
    best, *others = sorted(headers, key=lambda title: headers[title], reverse=True)
    if others and headers[others[0]].recognised == headers[best].recognised > 0:
        raise InputError(
            f'{source}: the sheets "{best}" and "{others[0]}" could both be the table. '
            "Hide or remove one."
        )
    return best, sheets[best], find_header(sheets[best], vocabulary, row)


def read_workbook(
    source: str, content: bytes, vocabulary: Vocabulary, header_row: int | None
) -> Table:
    table = table_below(
        source, *sheet_of_table(source, content, vocabulary, header_row)[1:], vocabulary
    )
    for row in table.rows:
        for column, cell in row.cells.items():
            if cell.startswith(_NO_VALUE):
                raise row.error(
                    f'"{column}" holds {cell[1:]} and no value. Mend it, and save the workbook '
                    "from a spreadsheet program."
                )
    return table


def write_workbook(file_name: str, records: Sequence[Sequence[str]]) -> bytes:
    workbook = openpyxl.Workbook()
    for number, record in enumerate(records, start=1):
        for position, text in enumerate(record, start=1):
            if text:
                put_text(file_name, workbook.active.cell(number, position), text)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def put_text(file_name: str, cell: Any, text: str) -> None:
    if len(text) > _MOST_CHARACTERS or _NOT_KEPT.search(text):
        raise InputError(
            f"{file_name}, row {cell.row}: a workbook can't hold this text whole. Export as "
            ".csv or .jsonl."
        )
    cell.value = text or None
    if text:
        cell.data_type, cell.number_format = "s", "@"  # text, even if it starts with =


def _visible_sheets(source: str, content: bytes) -> dict[str, list[list[str]]]:
    try:
        if not is_plainly_packed(archive := ZipFile(io.BytesIO(content))):
            raise BadZipFile
        unpacked, cells = sum(part.file_size for part in archive.infolist()), 0
        check_size(f"{source}, unpacked", unpacked, limits.TABLE_BYTES)
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
            for data_only in (True, False)
        )
        sheets = {}
        for sheet, written in zip(values.worksheets, formulas.worksheets, strict=True):
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some writers state a wrong size
                written.reset_dimensions()
                records = sheets[sheet.title] = list[list[str]]()
                for row in zip(sheet.iter_rows(), written.iter_rows(), strict=True):
                    if (cells := cells + max(1, len(row[0]))) > limits.WORKBOOK_CELLS:
                        raise InputError(
                            f"{source}: it spans over {limits.WORKBOOK_CELLS:,} cells, which is "
                            "the limit. Delete its empty rows and columns, or save it as CSV."
                        )
                    records.append(list(map(_as_text, *row)))
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError):
        raise InputError(
            f"{source}: this is not a readable workbook. Save it again as .xlsx, without a "
            "password."
        ) from None
    return sheets or {"": []}


def _as_text(cell: Any, written: Any) -> str:
    if cell is EMPTY_CELL:
        return ""
    if cell.data_type == "e":
        return f"{_NO_VALUE}the error {cell.value}"
    if written.data_type == "f" and cell.value is None and cell.data_type == "n":
        return f"{_NO_VALUE}a formula"
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number_as_shown(value, cell.number_format)
        case datetime():
            return (value.date() if value.time() == time() else value).isoformat()
        case _:
            return unify_line_ends(unescape(str(value)))


def _number_as_shown(value: float, number_format: str) -> str:
    """Keeps the zeros that the sheet shows (0042, 1.10), but never rounds."""
    if number_format.endswith("%"):
        return f"{value * 100:.13g}%"
    if padding := _PADDED_FORMAT.fullmatch(number_format):
        shown = f"{value:0{len(number_format)}.{len(padding[1] or '')}f}"
        if float(shown) == value:
            return shown
    return str(value) if isinstance(value, int) else f"{value:.15g}"
