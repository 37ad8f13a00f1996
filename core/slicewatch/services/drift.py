"""What changed over time."""

from typing import Any

from slicewatch.monitoring import drift, overview, regressions
from slicewatch.services.context import (
    Context,
    Name,
    reads,
)
from slicewatch.store import runs

series = reads(drift.series)
dimensions = reads(drift.dimensions_of)
standing = reads(overview.standing)
standings = reads(overview.standings)
side_branches = reads(runs.side_branches)
has_commits = reads(runs.has_commits)
trends = reads(regressions.trends)


@reads
def of_suite(ctx: Context, suite: Name, kind: str | None, days: int) -> dict[str, Any]:
    """The four lights, and with `kind` that drift's series."""
    stored = ctx.stored(suite).suite
    found = drift.series(ctx, stored, kind, days, None, None) if kind else []
    return {"suite": stored.name, "lights": standing(ctx, stored.name).lights, "series": found}
