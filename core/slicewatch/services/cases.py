"""A stored suite's cases: editing, importing and how each last did."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from slicewatch.disk.tables.read import SUFFIXES as SUFFIXES
from slicewatch.disk.tables.table import Table as Table
from slicewatch.disk.tables.write import WRITTEN_SUFFIXES as WRITTEN_SUFFIXES
from slicewatch.disk.text import ENCODINGS as ENCODINGS
from slicewatch.model.case import Case
from slicewatch.model.case_status import CaseStatus
from slicewatch.model.columns import RESERVED_COLUMNS as RESERVED_COLUMNS
from slicewatch.model.columns import TAG_PREFIX as TAG_PREFIX
from slicewatch.model.suite import Suite
from slicewatch.model.upkeep import Flaw
from slicewatch.scorers.grading import without_reasoning as without_reasoning
from slicewatch.services.context import (
    Context,
    Name,
    creates,
    reads,
    writes,
)
from slicewatch.store import runs
from slicewatch.suites import balance, case_import, editing, status, write_back
from slicewatch.suites import form_values as form_values
from slicewatch.suites.case_table import case_vocabulary
from slicewatch.suites.case_table import cells_of as cells_of
from slicewatch.suites.case_table import tag_cells as tag_cells
from slicewatch.suites.export import export_cases

statuses = reads(status.statuses)
telling_samples = reads(status.telling_samples)
outdated = reads(status.outdated)
edited_since = reads(status.edited_since)
save = writes(editing.save_case)
archive = writes(editing.archive_cases)
restore = writes(editing.restore_cases)
undo = writes(editing.undo)
tag = writes(editing.tag_cases)
accept_output = writes(editing.accept_output)
plan_write_back = writes(write_back.plan)
write_to_file = writes(write_back.carry_out)
# These need no store.
read_table, plan_import, export = case_import.read_cases, case_import.plan_import, export_cases
find, summary = status.find_cases, status.summary
bucket_mix, slice_sizes = balance.bucket_mix, balance.slice_sizes


@reads
def statuses_in(ctx: Context, run: str, cases: set[str]) -> dict[str, CaseStatus]:
    return status.statuses_in(ctx, runs.get(ctx, run), cases)


@reads
def lint(ctx: Context, suite: Suite) -> list[Flaw]:
    from slicewatch.curation import lint

    return lint.lint(ctx.if_it_exists, suite)


@writes
def change(ctx: Context, suite: Suite, cells: Mapping[str, str]) -> Case:
    """Adds a case or, with the id of one that is there, changes these of its columns."""
    name = case_vocabulary(suite.definition).name
    given = {name(column): cell for column, cell in cells.items()}
    old = suite.by_id.get(given.get("id", ""))
    return editing.save_case(ctx, suite.name, (cells_of(old) if old else {}) | given, old)


@creates
def duplicate(ctx: Context, suite: str, case: str) -> str:
    return editing.duplicate_case(ctx, suite, case).id


@writes
def import_planned(ctx: Context, planned: case_import.Import) -> Suite:
    return planned.carry_out(ctx)


@creates
def add_rows(ctx: Context, suite: Name, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Rows of a case table. One with a known id replaces that case."""
    stored = ctx.stored(suite).suite
    table = read_table(stored, "request.json", json.dumps(rows).encode())
    planned = plan_import(stored, table, {}, "replace")
    planned.carry_out(ctx)
    counts = {
        name: getattr(planned, name) for name in ("added", "changed", "unchanged", "left_out")
    }
    return {"suite": stored.name, "ids": [case.id for case in planned.cases], **counts}
