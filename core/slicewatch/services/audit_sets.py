"""Audit sets, and people's labels on them."""

from collections.abc import Mapping
from typing import Any

from slicewatch.compare import pair_draw
from slicewatch.context import Context, creates
from slicewatch.disk.tables.table import Table
from slicewatch.judges import audit_draw, audit_import, audit_set
from slicewatch.model.actor import for_anyone, for_raters, reads, writes
from slicewatch.model.audit_set import AuditSet, Sheet
from slicewatch.model.messages import warn
from slicewatch.store import audit_sets, comparisons


@for_anyone
def names(ctx: Context) -> list[str]:
    return [row.name for row in audit_sets.every(ctx)]


@for_raters
def sheet(ctx: Context, name: str) -> Sheet:
    return audit_set.load_sheet(ctx, audit_sets.get(ctx, name).sheet)


@creates
def draw(ctx: Context, /, run: str, name: str, dimension: str, **choices: Any) -> str:
    """`run` may be a comparison, whose pairs are drawn."""
    if comparisons.is_an_id(run):
        return pair_draw.draw(ctx, run, name, **choices).name
    return audit_draw.draw(ctx, run, name, dimension, **choices).name


@reads
def plan_import(
    ctx: Context, table: Table, mapping: Mapping[str, str], asked: audit_import.Choices
) -> audit_import.AuditImport:
    return audit_import.plan(ctx.if_it_exists, table, mapping, asked)


@writes
def import_planned(ctx: Context, planned: audit_import.AuditImport) -> AuditSet:
    audit = planned.carry_out(ctx)
    if planned.replaces_since:
        warn("left_out", cause=planned.summary)
    return audit
