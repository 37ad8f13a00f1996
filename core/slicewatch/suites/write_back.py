"""Writes a stored suite's edited cases into the table that its file names."""

import json
from dataclasses import dataclass
from pathlib import Path

from slicewatch.disk.files import read_bytes, write_file
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.rewrite import Changes, rewritten
from slicewatch.disk.tables.table import Row
from slicewatch.disk.yaml_file import YamlFile
from slicewatch.model import limits
from slicewatch.model.actor import writes
from slicewatch.model.case import Case, derive_id
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count
from slicewatch.store import settings, suites
from slicewatch.store.database import Store
from slicewatch.suites.case_table import NESTED, PREFIXES, case_vocabulary, cases_from, cells_of
from slicewatch.suites.sources import stored_suite


@dataclass(frozen=True)
class WriteBack:
    file: Path
    content: bytes
    changed: int
    added: int
    removed: int

    @property
    def is_empty(self) -> bool:
        return not (self.changed or self.added or self.removed)

    @property
    def phrase(self) -> str:
        changed = count(self.changed, "row")
        return f"{changed} changed, {self.added:,} added and {self.removed:,} removed"


@writes
def plan(store: Store, name: str) -> WriteBack:
    """Refused unless the new file reads back as the very cases that are stored."""
    if not (path := suites.get(store, name).path) or not Path(path).is_file():
        raise InputError(f'"{name}" has no suite file here. Export it instead.')
    if settings.get(store, settings.SAMPLE_DATA):
        raise InputError("The demo's files are a part of Slicewatch. Export the suite instead.")
    suite = stored_suite(store, name).suite
    written = YamlFile(Path(path)).content
    file = Path(path).parent / written["cases"]
    if written.get("encoding"):
        raise InputError(f"{file} is not UTF-8, so it can't hold every text. Export the cases.")
    vocabulary, content = case_vocabulary(suite.definition), read_bytes(file, limits.TABLE_BYTES)
    table = parse_table(str(file), content, vocabulary)
    before = list(zip(table.rows, cases_from(table, suite.definition), strict=True))
    rows = {
        row.number: _changed_cells(row, case, now) if now else None
        for row, case in before
        if (now := suite.by_id.get(case.id)) != case
    }
    known = {case.id for _, case in before}
    added = [cells_of(case) for case in suite.cases if case.id not in known]
    new = rewritten(str(file), content, Changes(rows, added, vocabulary))
    try:
        again = cases_from(parse_table(str(file), new, vocabulary), suite.definition)
    except InputError:
        again = ()
    if {case.id: case for case in again} != suite.by_id:
        raise InputError(
            f"{file} can't take these edits without losing something, such as a formula's value. "
            "It is unchanged. Export the cases instead."
        )
    removed = list(rows.values()).count(None)
    return WriteBack(file, new, len(rows) - removed, len(added), removed)


@writes
def carry_out(store: Store, name: str) -> WriteBack:
    if not (planned := plan(store, name)).is_empty:
        write_file(planned.file.resolve(), planned.content)
        stored_suite(store, name).save(store)
    return planned


def _changed_cells(row: Row, before: Case, after: Case) -> dict[str, str]:
    old, new = cells_of(before), cells_of(after)
    cells = {name: new.get(name, "") for name in old | new if old.get(name) != new.get(name)}
    if not row.word("id") and derive_id(after.variables, after.context) != after.id:
        cells["id"] = after.id  # or it would no longer pair with its baseline
    for column, prefix in NESTED.items():
        if row.text(column).startswith('{"'):
            inner = json.loads(row.text(column))
            for name in [*cells]:
                key = name.removeprefix(prefix)
                if (prefix and key != name) or (key in inner and not name.startswith(PREFIXES)):
                    inner[key] = cells.pop(name)
                    cells[column] = json.dumps(inner, ensure_ascii=False)
    return cells
