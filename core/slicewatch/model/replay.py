"""What the replay layer found: which traces it took, and each slice's gap to the golden set."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from slicewatch.model.gate_settings import Verdict
from slicewatch.stats.estimates import Interval

if TYPE_CHECKING:
    pass

GapStatus = Literal["ok", "regressed", "inconclusive", "too_few"]
DriftKind = Literal["coverage", "production"]


@dataclass(frozen=True, kw_only=True)
class Gap:
    """One slice in one dimension: its golden cases of the production bucket, and its traces."""

    slice: str
    dimension: str
    cases: int
    traces: int
    offline: float | None
    replay: float | None
    #: Offline minus replay, so it is positive where traffic does worse.
    gap: float | None
    interval: Interval | None = None
    budget: float | None = None
    #: Two-sided, and adjusted for the number of cells.
    p_value: float | None = None
    status: GapStatus = "ok"
    cause: Literal["gap", "wall", "noise", "missing", "untrusted"] | None = None
    wall: float | None = None
    looks_like: DriftKind | None = None


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which traces were replayed."""

    #: None if there was none.
    run: str | None
    window_days: int
    available: int
    #: Chosen, but without an expected answer or a variable that was needed.
    unusable: int = 0
    as_messages: int = 0
    #: True if the prompt is new, and so many traces went as messages that it was not tried.
    skips_the_prompt: bool = False
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Replay(Selection):
    verdict: Verdict
    n_traces: int
    #: The widest either way, among the cells that have enough traces.
    max_gap: float | None
    looks_like: DriftKind | None
    #: The slices that were due for it.
    backfill: tuple[str, ...]
    offline_judge: str
    replay_judge: str | None
    #: Each slice's worst cell.
    slices: tuple[Gap, ...]
    cells: tuple[Gap, ...]
    trace_ids: tuple[str, ...]
