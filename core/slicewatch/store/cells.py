"""Releases' cells in brief, for charts over time."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import or_
from sqlalchemy import select as select_columns
from sqlmodel import col

from slicewatch._util.bulk import batches
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import MEASURED_DIMENSIONS
from slicewatch.model.run import GitFilter
from slicewatch.store.database import Store
from slicewatch.store.runs import made
from slicewatch.store.schema.releases import CellRow, ReleaseRow
from slicewatch.store.schema.runs import RunRow


class BriefCell(NamedTuple):
    release: str
    dimension: str
    slice: str
    status: str
    value: float | None
    low: float | None
    high: float | None
    reference: float | None
    floor: float | None
    ceiling: float | None


class Decided(NamedTuple):
    release: str
    created_at: datetime
    layer: str
    manifest: dict[str, str]
    served_models: list[str] | None
    branch: str | None
    commit: str | None
    target: str


def rows_of(release: Mapping[str, Any]) -> list[dict[str, Any]]:
    """From a release's JSON. A smoke pass has too few cases to be charted beside full runs."""
    cells = (
        [] if (release.get("layer"), release["verdict"]) == ("smoke", "pass") else release["cells"]
    )
    gaps = (release.get("replay") or {}).get("cells", ())
    return [
        {"release": release["release"], "kind": kind, **figures(cell)}
        | {name: cell[name] for name in ("dimension", "slice", "status")}
        for kind, listed, figures in (("quality", cells, _quality), ("production", gaps, _gap))
        for cell in listed
    ]


def _quality(cell: Mapping[str, Any]) -> dict[str, float | None]:
    baseline, ends, wall = cell["baseline"], cell["interval"], cell["wall"]
    drop, rise = cell["max_drop"], None if cell.get("has_usual_limit") else cell.get("max_rise")
    limits = [] if wall is None else [wall]
    if baseline is not None and (drop is not None or rise is not None):
        limits.append(baseline - drop if rise is None else baseline * (1 + rise))
    is_measured = cell["dimension"] in MEASURED_DIMENSIONS
    return {
        "value": cell["candidate"],
        "low": max(0, baseline + ends["low"]) if ends else None,
        "high": min(1, baseline + ends["high"]) if ends else None,
        "reference": baseline,
        "floor": None if is_measured else max(limits, default=None),
        "ceiling": min(limits, default=None) if is_measured else None,
    }


def _gap(cell: Mapping[str, Any]) -> dict[str, float | None]:
    offline, ends, budget = cell["offline"], cell["interval"], cell["budget"]
    has_band = offline is not None and budget is not None
    return {
        "value": cell["replay"],
        "low": max(0, offline - ends["high"]) if ends else None,
        "high": min(1, offline - ends["low"]) if ends else None,
        "reference": offline,
        "floor": offline - budget if has_band else None,
        "ceiling": offline + budget if has_band else None,
    }


def decided(store: Store, suite: str, at: GitFilter) -> list[Decided]:
    """The oldest candidate first, at the time of its run. Without smoke passes."""
    release = (col(ReleaseRow.id), col(RunRow.created_at), col(ReleaseRow.layer))
    run = col(RunRow.manifest), col(RunRow.summary)["served_models"]
    query = select_columns(
        *release, *run, col(RunRow.git_branch), col(RunRow.git_commit), col(RunRow.target)
    )
    query = query.join(RunRow, col(RunRow.id) == ReleaseRow.candidate_run).where(
        col(ReleaseRow.suite) == suite,
        or_(col(ReleaseRow.layer) != "smoke", col(ReleaseRow.verdict) != "pass"),
        *made(at),
    )
    with store.reading() as session:
        return [Decided(*row) for row in session.connection().execute(query.order_by(release[1]))]


def dimensions(store: Store, suite: str) -> list[str]:
    query = select_columns(col(CellRow.dimension)).distinct().join(ReleaseRow)
    query = query.where(col(ReleaseRow.suite) == suite, col(CellRow.slice) == ALL)
    with store.reading() as session:
        return list(session.connection().scalars(query))


def of_releases(
    store: Store, releases: Collection[str], kind: str, dimension: str | None = None
) -> list[BriefCell]:
    query = select_columns(*(getattr(CellRow, name) for name in BriefCell._fields))
    query = query.where(col(CellRow.kind) == kind)
    query = query.where(col(CellRow.dimension) == dimension) if dimension else query
    with store.reading() as session:
        return [
            BriefCell._make(row)
            for ids in batches(releases)
            for row in session.connection()
            .execute(query.where(col(CellRow.release).in_(ids)))
            .all()
        ]
