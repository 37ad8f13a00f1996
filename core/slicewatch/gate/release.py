"""A release: one decision on a candidate, with its evidence."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from slicewatch.runs.judge_notice import JudgeNotice
from slicewatch.runs.results import JSON_FORMAT
from slicewatch.scoring.base import Dimension
from slicewatch.stats.estimates import Interval
from slicewatch.suites.manifest import Manifest

Verdict = Literal["pass", "block", "hold"]
CellStatus = Literal["ok", "improved", "regressed", "inconclusive"]
#: Why a cell is not simply ok.
Cause = Literal[
    "drop",
    "gain",
    "wall",
    "unproven",
    "underpowered",
    "missing",
    "wall_at_risk",
    "unanswered",
    "reworded",
    "untrusted",
]


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One slice in one dimension. Scores are fractions, and latency is p95 in milliseconds."""

    slice: str
    dimension: Dimension
    #: The paired cases that both sides have a value for.
    cases: int
    baseline: float | None
    candidate: float | None
    delta: float | None
    interval: Interval | None = None
    #: One-sided, for a drop, after Holm's correction.
    p_value: float | None = None
    status: CellStatus = "ok"
    cause: Cause | None = None
    max_drop: float | None = None
    wall: float | None = None
    #: The candidate over all of the slice's cases, new ones too. This is what faces the wall.
    against_wall: float | None = None
    broken: int = 0
    fixed: int = 0
    #: The share of samples that are errors or unscored, on the side that has more of them.
    missing_share: float = 0.0
    #: Why a figure above is null.
    undefined: str | None = None


@dataclass(frozen=True, kw_only=True)
class CaseChange:
    """A case whose value moved by half the scale or more."""

    case: str
    dimension: Dimension
    baseline: float
    candidate: float

    @property
    def broken(self) -> bool:
        return self.candidate < self.baseline


@dataclass(frozen=True, kw_only=True)
class Example:
    """A broken case, with the start of each side's answer."""

    case: str
    dimension: Dimension
    input: str
    expected: str
    baseline_output: str
    candidate_output: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Side:
    run: str
    target: str
    manifest: Manifest


@dataclass(frozen=True, kw_only=True)
class Release:
    #: None for a comparison that was not recorded.
    release: str | None
    suite: str
    verdict: Verdict
    headline: str
    reasons: tuple[str, ...]
    notes: tuple[str, ...]
    moved: tuple[str, ...]
    cells: tuple[Cell, ...]
    examples: tuple[Example, ...]
    changes: tuple[CaseChange, ...]
    new_cases: tuple[str, ...]
    removed_cases: tuple[str, ...]
    baseline: Side
    candidate: Side
    mode: Literal["block", "warn"]
    rule: Literal["test", "threshold"]
    rule_version: int
    settings: dict[str, Any]
    created_at: datetime
    judges: tuple[JudgeNotice, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **to_jsonable_python(asdict(self))}
