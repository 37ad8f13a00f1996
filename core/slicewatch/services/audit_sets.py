"""Audit sets, and people's labels on them."""

from typing import Any

from slicewatch.judges import audit_draw, audit_import, audit_set, audit_table
from slicewatch.judges.audit_draw import USUAL_SIZE as USUAL_SIZE
from slicewatch.model.audit_set import AuditSet
from slicewatch.reports.findings import warn
from slicewatch.services.context import (
    Context,
    creates,
    for_anyone,
    for_raters,
    reads,
    writes,
)
from slicewatch.store import audit_sets

load = for_anyone(audit_set.load)
load_version = reads(audit_set.load_version)
freezes = reads(audit_sets.freezes)
join = for_raters(audit_set.join)
give_labels = for_raters(audit_set.give_labels)
freeze = writes(audit_set.freeze)
export = audit_table.export_audit


@for_anyone
def names(ctx: Context) -> list[str]:
    return [row.name for row in audit_sets.every(ctx)]


@creates
def draw(ctx: Context, /, run: str, name: str, dimension: str, **choices: Any) -> str:
    return audit_draw.draw(ctx, run, name, dimension, **choices).name


@writes
def import_table(
    ctx: Context,
    file: tuple[str, bytes],
    name: str,
    dimension: str,
    scale: str | None,
    model_labelled: bool,
) -> AuditSet:
    read = audit_table.read_audit(
        *file, name, dimension, scale=scale, model_labelled=model_labelled
    )
    audit, left_behind = audit_import.keep(ctx, read, scale_given=bool(scale))
    if left_behind:
        warn("left_out", cause=left_behind)
    return audit
