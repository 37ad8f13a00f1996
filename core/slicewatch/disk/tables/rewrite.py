"""Changes some rows of a user's table, and leaves all else in the file as it is."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from zipfile import ZipFile

from slicewatch.disk.files import decode
from slicewatch.disk.tables.read import JSON_LINES, layout_of
from slicewatch.disk.tables.table import Vocabulary
from slicewatch.disk.tables.write import OWN_OPENING, guard, guard_if_live
from slicewatch.model.errors import InputError

_BOM = "\ufeff"
_LOST_ON_SAVING = ("xl/media/", "xl/charts/", "xl/drawings/drawing")
Cells = Mapping[str, str]


@dataclass(frozen=True)
class Changes:
    #: By a row's number: its cells that change, or None if it goes.
    rows: Mapping[int, Cells | None]
    added: Sequence[Cells]
    vocabulary: Vocabulary

    def header(self, written: Sequence[str]) -> list[str]:
        """The names of the columns, with the new ones last."""
        names = [self.vocabulary.name(each) for each in written]
        filled = (
            n for row in (*self.rows.values(), *self.added) for n, c in (row or {}).items() if c
        )
        return names + [name for name in dict.fromkeys(filled) if name not in names]


def rewritten(source: str, content: bytes, changes: Changes) -> bytes:
    suffix = PurePath(source).suffix.lower()
    if suffix == ".xlsx":
        return _workbook(source, content, changes)
    text = decode(source, content)
    if suffix == ".json":
        text = _json(text, changes)
    elif suffix in JSON_LINES:
        text = "".join(f"{line}\n" for line in _json_lines(text, changes))
    else:
        text = "".join(_delimited(text, changes, is_ours=content.startswith(OWN_OPENING)))
    text = text.replace("\n", "\r\n") if b"\r\n" in content else text
    return (_BOM * content.startswith(_BOM.encode()) + text).encode()


def _delimited(text: str, changes: Changes, *, is_ours: bool) -> Iterator[str]:
    separator, spaced, header = layout_of(text, changes.vocabulary)
    lines = io.StringIO(text if text.endswith("\n") else text + "\n").readlines()
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=spaced), 0
    names: list[str] = []

    def line_of(record: Sequence[str]) -> str:
        out = io.StringIO()
        csv.writer(out, delimiter=separator, lineterminator="\n").writerow(record)
        return out.getvalue()

    def filled(record: Sequence[str], cells: Cells) -> str:
        padded = [*record, *[""] * (len(names) - len(record))]
        new = {
            name: str(guard(cell)) if is_ours else guard_if_live(cell)
            for name, cell in cells.items()
        }
        return line_of([new.get(n, cell) for n, cell in zip(names, padded, strict=False)])

    more: list[str] = []
    for number, record in enumerate(reader, start=1):
        written, start = "".join(lines[start : reader.line_num]), reader.line_num
        if number == header.index + 1:
            more = (names := changes.header(record))[len(record) :]
            yield written[:-1] + (separator + " " * spaced).join(["", *map(_quoted, more)]) + "\n"
        elif number not in changes.rows:
            yield written[:-1] + separator * len(more) * any(record) + "\n"
        elif (cells := changes.rows[number]) is not None:
            yield filled(record, cells)
    yield from (filled([], cells) for cells in changes.added)


def _quoted(name: str) -> str:
    name = guard_if_live(name)
    is_plain = not any(mark in name for mark in ',;\t|"\n')
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def _json_lines(text: str, changes: Changes) -> Iterator[str]:
    for number, line in enumerate(text.removesuffix("\n").split("\n"), start=1):
        if number not in changes.rows:
            yield line
        elif (cells := changes.rows[number]) is not None:
            yield json.dumps(_object(json.loads(line), cells, changes), ensure_ascii=False)
    yield from (json.dumps(dict(cells), ensure_ascii=False) for cells in changes.added)


def _json(text: str, changes: Changes) -> str:
    whole = json.loads(text)
    items = next(iter(whole.values())) if isinstance(whole, dict) else whole
    kept = ((item, changes.rows.get(number, {})) for number, item in enumerate(items, start=1))
    items[:] = [_object(item, cells, changes) for item, cells in kept if cells is not None]
    items += changes.added
    return json.dumps(whole, ensure_ascii=False, indent=2) + "\n"


def _object(item: dict[str, Any], cells: Cells, changes: Changes) -> dict[str, Any]:
    """A list or an object stays one."""
    keys = {changes.vocabulary.name(key): key for key in item}
    for name, cell in cells.items():
        key, value = keys.get(name, name), cell
        if isinstance(item.get(key), list | dict):
            with suppress(ValueError):
                value = json.loads(cell)
        item[key] = value
    return item


def _workbook(source: str, content: bytes, changes: Changes) -> bytes:
    import openpyxl

    from slicewatch.disk.tables.workbook import put_text, sheet_of_table

    title, records, header = sheet_of_table(source, content, changes.vocabulary)
    if any(part.startswith(_LOST_ON_SAVING) for part in ZipFile(io.BytesIO(content)).namelist()):
        raise InputError(f"{source} has pictures or charts, which would be lost. Export the cases.")
    sheet = (workbook := openpyxl.load_workbook(io.BytesIO(content)))[title]
    names = changes.header(written := records[header.index])
    new_names = {header.index + 1: {name: name for name in names[len(written) :]}}
    last = max(number for number, record in enumerate(records, start=1) if any(record))
    added = dict(enumerate(changes.added, last + 1))
    for number, cells in {**new_names, **changes.rows, **added}.items():
        # Emptied, not deleted, since formulas elsewhere would then point at other rows.
        for name, cell in (dict.fromkeys(names, "") if cells is None else cells).items():
            if name in names:
                put_text(source, sheet.cell(number, names.index(name) + 1), cell)
    workbook.save(out := io.BytesIO())
    return out.getvalue()
