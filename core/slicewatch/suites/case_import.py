"""Adds a table's cases to a stored suite."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.table import AS_FOUND, Layout, Row, Table
from slicewatch.model.actor import writes
from slicewatch.model.case import Case
from slicewatch.model.errors import EditConflict
from slicewatch.model.suite import Suite
from slicewatch.store import suites
from slicewatch.store.database import Store
from slicewatch.suites.case_table import (
    case_vocabulary,
    cases_from,
    cells_of,
    identity_of,
    require_variables,
    unnested,
    with_files,
)
from slicewatch.suites.editing import edit_checked, placed, with_cases
from slicewatch.suites.promptfoo.cases import as_case_table
from slicewatch.suites.promptfoo.config import Converted, convert

#: What becomes of a case that the suite has: the table's filled cells change it, it stays as it
#: is, or the row takes its place.
OnKnown = Literal["merge", "keep", "replace"]


@dataclass(frozen=True)
class Change:
    case: str
    column: str
    before: str
    after: str


@dataclass(frozen=True)
class Import:
    """What importing would do. Nothing is stored until `carry_out`."""

    suite: str
    cases: tuple[Case, ...]
    added: int
    changed: int
    unchanged: int
    changes: tuple[Change, ...]
    #: The stored cases that it was planned against, and those of them that stay archived.
    known: Mapping[str, Case]
    stay_archived: frozenset[str]
    #: What a table of promptfoo's tests held that has no equivalent.
    left_out: Sequence[str] = ()

    @property
    def counts(self) -> dict[str, int]:
        return {"added": self.added, "changed": self.changed, "unchanged": self.unchanged}

    def carry_out(self, store: Store) -> Suite:
        def change(suite: Suite) -> Suite:
            if _known(suite, self.cases) != self.known:
                raise EditConflict("Someone changed some of these cases meanwhile. Look again.")
            return with_cases(suite, [c for c in self.cases if c.id not in self.stay_archived])

        return edit_checked(store, self.suite, change)


def read_cases(suite: Suite, file_name: str, content: bytes, layout: Layout = AS_FOUND) -> Table:
    return parse_table(file_name, content, case_vocabulary(suite.definition), layout)


def plan_import(
    suite: Suite,
    table: Table,
    mapping: Mapping[str, str],
    on_known: OnKnown = "merge",
    folder: Path | None = None,
) -> Import:
    """`mapping` gives columns another name, or "" to leave them out. Paths start in `folder`."""
    table = table.renamed(mapping, case_vocabulary(suite.definition).name)
    table = with_files(table, suite.definition.prompt_variables, folder)
    table, left_out = as_case_table(table, suite.definition)
    table = unnested(table, suite.definition)
    if on_known != "replace":
        table = _filled_in(suite, table, table_wins=on_known == "merge")
    cases = tuple(placed(suite, cases_from(table, suite.definition)))
    known = _known(suite, cases)
    archived = frozenset(known.keys() - suite.by_id.keys())
    stay_archived = frozenset() if on_known == "replace" else archived
    changes = [
        change
        for case in cases
        if case.id in known and case.id not in stay_archived
        if case != known[case.id] or case.id in archived
        for change in _changes(known[case.id], case, restored=case.id in archived)
    ]
    changed = len({each.case for each in changes})
    counts = len(cases) - len(known), changed, len(known) - changed
    return Import(suite.name, cases, *counts, tuple(changes), known, stay_archived, left_out)


def _known(suite: Suite, cases: Sequence[Case]) -> dict[str, Case]:
    ids = {case.id for case in cases}
    return {case.id: case for case in (*suite.cases, *suite.archived) if case.id in ids}


def _filled_in(suite: Suite, table: Table, *, table_wins: bool) -> Table:
    """Each row of a known case, with what that case has beside it."""
    stored = {case.id: case for case in (*suite.cases, *suite.archived)}
    rows = []
    for row, named in zip(table.rows, placed(suite, map(identity_of, table.rows)), strict=True):
        if old := stored.get(named.id):
            filled = {name: cell for name, cell in row.cells.items() if cell.strip() and table_wins}
            blank = dict.fromkeys(suite.definition.prompt_variables, "")
            cells = blank | cells_of(old) | filled | {"id": old.id}
            rows.append(Row(row.source, row.number, cells))
        else:
            require_variables(table, suite.definition)
            rows.append(row)
    columns = dict.fromkeys([*table.columns, *(name for row in rows for name in row.cells)])
    return Table(table.source, list(columns), rows)


def _changes(old: Case, new: Case, *, restored: bool) -> Iterator[Change]:
    if restored:
        yield Change(old.id, "status", "archived", "in use")
    before, after = cells_of(old), cells_of(new)
    for column in before | after:
        if before.get(column) != after.get(column):
            yield Change(old.id, column, before.get(column, ""), after.get(column, ""))


@writes
def from_promptfoo(store: Store, name: str, file_name: str, content: bytes) -> Converted:
    """Stores an upload as a new suite."""
    found = convert(file_name, content, name, None, folder=None)
    suites.create(store, found.suite)
    return found
