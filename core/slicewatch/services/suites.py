"""Stored suites: their prompts, scorers and history, and moving them in and out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slicewatch.context import Context, SuiteName, creates
from slicewatch.model.actor import reads, writes
from slicewatch.model.environment import Environment
from slicewatch.model.messages import warn
from slicewatch.model.scorer import Scorer
from slicewatch.model.suite import Suite
from slicewatch.plugins import SCORERS
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import releases, suites
from slicewatch.suites import editing, sources
from slicewatch.suites import export as exports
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
        name, last = suite.name, releases.newest_first(ctx, suite.name, limit=1)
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
