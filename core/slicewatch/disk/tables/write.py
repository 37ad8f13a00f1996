"""Writes tables that a spreadsheet opens without running any of them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from slicewatch.model.errors import InputError

WRITTEN_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
#: How our own tables of cases or samples start. Only there is each guard known to be ours.
OWN_OPENING = '\ufeff"id"'.encode()

_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_LIVE_FORMULA = re.compile(r"'*\s*(?:=|[+\-@].*(?:\w\s*\||[A-Za-z]\())", re.DOTALL)
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")


def table_bytes(file_name: str, columns: Sequence[str], rows: Iterable[Mapping[str, str]]) -> bytes:
    whole = [{column: row.get(column, "") for column in columns} for row in rows]
    match PurePath(file_name).suffix.lower():
        case ".csv":
            return to_csv(columns, whole)
        case ".tsv":
            return to_csv(columns, whole, separator="\t")
        case ".json":
            return json.dumps(whole, ensure_ascii=False, indent=2).encode() + b"\n"
        case ".jsonl":
            return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in whole).encode()
        case ".xlsx":
            from slicewatch.disk.tables.workbook import write_workbook

            return write_workbook(file_name, [columns, *(list(row.values()) for row in whole)])
    raise InputError(
        f"{file_name}: unknown kind of table. End it in {', '.join(WRITTEN_SUFFIXES)}."
    )


def to_csv(
    columns: Sequence[str], rows: Iterable[Mapping[str, object]], separator: str = ","
) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    quoting_writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
    (quoting_writer if columns[0] == "id" else writer).writerow(map(guard, columns))  # OWN_OPENING
    writer.writerows([guard(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the BOM to read UTF-8


def guard_if_live(cell: str) -> str:
    """For a user's own table, where a text such as "-5" or "@bob" is better left as it is."""
    return "'" + cell if _LIVE_FORMULA.match(cell) else cell


def unguard_if_live(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _LIVE_FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guard(cell[1:]) == cell else cell


def guard(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return "'" + value
    return value
