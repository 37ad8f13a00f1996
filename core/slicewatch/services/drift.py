"""What changed over time."""

from typing import Any

from slicewatch.context import Context, SuiteName
from slicewatch.model.actor import reads
from slicewatch.monitoring import drift, overview


@reads
def of_suite(ctx: Context, suite: SuiteName, kind: str | None, days: int) -> dict[str, Any]:
    """The four lights, and with `kind` that drift's series."""
    stored = ctx.stored(suite).suite
    found = drift.series(ctx, stored, kind, days, None, None) if kind else []
    return {
        "suite": stored.name,
        "lights": overview.standing(ctx, stored.name).lights,
        "series": found,
    }
