"""How scores, traffic and judges move over time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from slicewatch.model.dimensions import MEASURED_DIMENSIONS

Kind = Literal["quality", "coverage", "judge", "production"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_GRAVITY = {
    **dict.fromkeys(["regressed", "backfill", "retired"], 2),
    **dict.fromkeys(["inconclusive", "undecided"], 1),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Point:
    at: datetime
    value: float
    low: float | None
    high: float | None
    #: The baseline's score, the offline score, or the share of the golden set.
    reference: float | None
    floor: float | None
    ceiling: float | None
    status: str
    release: str | None = None
    #: What changed since the point before.
    moved: tuple[str, ...] = ()
    branch: str | None = None
    commit: str | None = None
    target: str | None = None
    layer: str | None = None


@dataclass(frozen=True, kw_only=True)
class Series:
    kind: Kind
    #: A slice, or a judge.
    name: str
    dimension: str | None
    points: tuple[Point, ...]

    @property
    def badness(self) -> tuple[int, int, bool, float]:
        """By how it stands now, then by how bad it has been, then by its loss. Flat lines last."""
        last = self.points[-1]
        reference = self.points[0].value if last.reference is None else last.reference
        loss = last.value - reference if self.kind == "coverage" else reference - last.value
        if self.dimension in MEASURED_DIMENSIONS:
            loss = last.value / last.ceiling - 1 if last.ceiling else -1
        gravity = [_GRAVITY.get(point.status, 0) for point in self.points]
        has_moved = any(point.value != reference for point in self.points)
        return gravity[-1], max(gravity), has_moved or loss > 0, loss


State = Literal["steady", "watch", "drifting", "no data"]


@dataclass(frozen=True)
class Light:
    kind: Kind
    state: State
    figure: str
    detail: str
