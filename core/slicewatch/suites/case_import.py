"""Adds a table's cases to a stored suite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slicewatch.disk.tables.header import refuse_repeats
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.table import Row, Table
from slicewatch.model.case import Case
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import suggest
from slicewatch.model.suite import Suite
from slicewatch.store import suites
from slicewatch.store.database import Store
from slicewatch.suites.case_table import case_vocabulary, cases_from
from slicewatch.suites.editing import edit_checked, with_cases
from slicewatch.suites.promptfoo.cases import as_case_table
from slicewatch.suites.promptfoo.config import Converted, convert


@dataclass(frozen=True)
class Import:
    """What importing would do. Nothing is stored until `carry_out`."""

    suite: str
    cases: tuple[Case, ...]
    added: int
    changed: int
    unchanged: int
    #: What a table of promptfoo's tests held that has no equivalent.
    left_out: Sequence[str] = ()

    def carry_out(self, store: Store) -> None:
        edit_checked(store, self.suite, lambda suite: with_cases(suite, self.cases))


def read_cases(suite: Suite, file_name: str, content: bytes) -> Table:
    return parse_table(file_name, content, case_vocabulary(suite.definition))


def plan_import(suite: Suite, table: Table, mapping: Mapping[str, str]) -> Import:
    """`mapping` gives columns another name, or "" to leave them out. Cases are matched by id."""
    table, left_out = as_case_table(_mapped(suite, table, mapping), suite.definition)
    cases = cases_from(table, suite.definition)
    known = {case.id for case in (*suite.cases, *suite.archived)}
    added = sum(case.id not in known for case in cases)
    unchanged = sum(suite.by_id.get(case.id) == case for case in cases)
    return Import(suite.name, cases, added, len(cases) - added - unchanged, unchanged, left_out)


def _mapped(suite: Suite, table: Table, mapping: Mapping[str, str]) -> Table:
    name = case_vocabulary(suite.definition).name
    names = {column: column for column in table.columns}
    for column, new in mapping.items():
        if name(column) not in names:
            advice = suggest(column, table.columns, "Columns")
            raise InputError(f'{table.source}: there is no "{column}" column to map. {advice}')
        names[name(column)] = name(new)
    columns = [new for new in names.values() if new]
    refuse_repeats(table.source, 1, columns)
    rows = [
        Row(
            row.source,
            row.number,
            {names[old]: cell for old, cell in row.cells.items() if names[old]},
        )
        for row in table.rows
    ]
    return Table(table.source, columns, rows)


def from_promptfoo(store: Store, name: str, file_name: str, content: bytes) -> Converted:
    """Stores an upload as a new suite."""
    found = convert(file_name, content, name, None, folder=None)
    suites.create(store, found.suite)
    return found
