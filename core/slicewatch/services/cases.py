"""A stored suite's cases: editing, importing and how each last did."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from slicewatch.context import Context, SuiteName, creates
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import Case
from slicewatch.model.case_status import CaseStatus
from slicewatch.model.curation import Flaw
from slicewatch.model.suite import Suite
from slicewatch.store import runs
from slicewatch.suites import case_import, editing, status
from slicewatch.suites.case_table import case_vocabulary, cells_of


@reads
def statuses_in(ctx: Context, run: str, cases: set[str]) -> dict[str, CaseStatus]:
    return status.statuses_in(ctx, runs.get(ctx, run), cases)


@reads
def lint(ctx: Context, suite: Suite) -> list[Flaw]:
    from slicewatch.curation import lint as curation_lint

    return curation_lint.lint(ctx.if_it_exists, suite)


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
def add_rows(ctx: Context, suite: SuiteName, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Rows of a case table. One with a known id replaces that case."""
    stored = ctx.stored(suite).suite
    table = case_import.read_cases(stored, "request.json", json.dumps(rows).encode())
    planned = case_import.plan_import(stored, table, {}, "replace")
    planned.carry_out(ctx)
    counts = {
        name: getattr(planned, name) for name in ("added", "changed", "unchanged", "left_out")
    }
    return {"suite": stored.name, "ids": [case.id for case in planned.cases], **counts}
