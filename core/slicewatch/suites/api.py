"""Stored suites and their cases: making, editing, importing and exporting them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from slicewatch.context import Context, SuiteName, creates
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import Case
from slicewatch.model.curation import Flaw
from slicewatch.model.environment import Environment
from slicewatch.model.messages import warn
from slicewatch.model.scorer import Scorer
from slicewatch.model.suite import Suite
from slicewatch.plugins import SCORERS
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import releases, standing, suites
from slicewatch.suites import case_import, editing, sources
from slicewatch.suites import export as exports
from slicewatch.suites.case_table import case_vocabulary, cells_of
from slicewatch.suites.promptfoo.config import Converted, convert


@reads
def find(ctx: Context, suite: SuiteName) -> Suite:
    return ctx.find(suite).suite


@reads
def stored(ctx: Context, suite: SuiteName) -> Suite:
    """With its file's changes taken in."""
    return ctx.stored(suite).suite


@writes
def keep_all(ctx: Context, named: Sequence[SuiteName]) -> None:
    """None is stored unless all can be read."""
    for source in [ctx.find(suite) for suite in named]:
        source.save(ctx)
    ctx.open()


@reads
def from_python(ctx: Context, suite: Suite) -> SuiteSource:
    return sources.from_python(ctx.if_it_exists, suite)


def scorer_kinds() -> dict[str, type[Scorer]]:
    """Those that can be set outside a suite file. A plugin that is broken is warned of."""
    found, flaws = SCORERS.loaded()
    for flaw in flaws:
        warn("plugin_broken", cause=flaw)
    return {name: kind for name, kind in found.items() if name not in ("python", "weighted")}


@creates
def create(ctx: Context, name: str, prompt: str) -> str:
    return editing.create_suite(ctx, name, prompt).name


@reads
def summaries(ctx: Context) -> list[dict[str, Any]]:
    found = []
    for suite in suites.readable(ctx):
        name, last = suite.name, [e.line for e in standing.by_run(ctx, suite.name).values()]
        found.append(
            {
                "suite": name,
                "cases": len(suite.cases),
                "variables": suite.variables,
                "slices": list(suite.slices),
                "targets": list(suite.definition.targets),
                "baseline": releases.pinned_run(ctx, name),
                "release": last[0].id if last else None,
                "verdict": last[0].verdict if last else None,
            }
        )
    return found


@reads
def export(ctx: Context, suite: SuiteName) -> exports.Export:
    return exports.export_suite(ctx, ctx.find(suite))


def convert_promptfoo(
    file: Path, content: bytes, name: str, prompt: str | None, folder: Path
) -> tuple[Converted, exports.Export]:
    """The suite with what is left out, and its files for `folder`. It needs no store."""
    found = convert(str(file), content, name, prompt, file.parent, folder)
    files = exports.export_suite(None, SuiteSource(found.suite, Environment(folder))).files
    return found, exports.Export(files | found.code, [])


@reads
def lint(ctx: Context, suite: Suite) -> list[Flaw]:
    from slicewatch.curation import lint as curation_lint

    return curation_lint.lint(ctx.if_it_exists, suite)


@writes
def change_case(ctx: Context, suite: Suite, cells: Mapping[str, str]) -> Case:
    """Adds a case or, with the id of one that is there, changes these of its columns."""
    name = case_vocabulary(suite.definition).name
    given = {name(column): cell for column, cell in cells.items()}
    old = suite.by_id.get(given.get("id", ""))
    return editing.save_case(ctx, suite.name, (cells_of(old) if old else {}) | given, old)


@creates
def duplicate_case(ctx: Context, suite: str, case: str) -> str:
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
    ids = [case.id for case in planned.cases]
    return {"suite": stored.name, "ids": ids, **planned.counts, "left_out": planned.left_out}
