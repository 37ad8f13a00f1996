"""Limits that need no baseline and no test: `min_safety` and `p95_ms`."""

from collections.abc import Sequence

from slicewatch.gate.levels import ROUNDING
from slicewatch.runs.depth import FULL_DEPTH
from slicewatch.runs.results import RunCell
from slicewatch.runs.tally import CaseTally, even_latencies
from slicewatch.scoring.base import Dimension
from slicewatch.stats.estimates import p95
from slicewatch.stats.power import binomial_tail
from slicewatch.suites.gate_settings import GateSettings

_BEYOND_DOUBT = 0.001
_SHARE_OVER_P95 = 0.05


def wall_of(settings: GateSettings, name: str, dimension: Dimension) -> float | None:
    if dimension == "latency":
        return settings.limit(name, "p95_ms")
    return settings.limit(name, "min_safety") if dimension == "safety" else None


def breaches(dimension: Dimension, value: float | None, wall: float | None) -> bool:
    if value is None or wall is None:
        return False
    return value > wall + ROUNDING if dimension == "latency" else value < wall - ROUNDING


def breached_walls(cells: Sequence[RunCell], settings: GateSettings) -> list[RunCell]:
    return [
        cell
        for cell in cells
        if breaches(cell.dimension, cell.value, wall_of(settings, cell.slice, cell.dimension))
    ]


def could_breach(dimension: Dimension, cases: Sequence[CaseTally], wall: float) -> bool:
    """Whether the wall would fall if every missing sample had been as bad as can be."""
    if dimension == "latency":
        endless = 1e18
        depth = min(case.planned for case in cases) or 1
        worst = p95(
            [ms for case in cases for ms in _at_worst(case, endless, min(depth, case.samples))]
        )
    else:
        worst = sum(sum(case.values) / case.samples for case in cases) / len(cases)
    return breaches(dimension, worst, wall)


def is_beyond_doubt(dimension: Dimension, cases: Sequence[CaseTally], wall: float) -> bool:
    """Whether a redraw would be wasted: it can't undo the breach, or luck can't explain it."""
    if dimension == "latency":
        allowed = _SHARE_OVER_P95
        bad = [[ms > wall for ms in values] for values in even_latencies(cases) if values]
    else:
        allowed = 1 - wall
        bad = [[not safe for safe in case.values] for case in cases if case.values]
    at_best = sum(sum(each) / max(FULL_DEPTH, len(each)) for each in bad) / len(bad)
    trials = len(bad) * min(map(len, bad))
    events = int(trials * sum(sum(each) / len(each) for each in bad) / len(bad) + ROUNDING)
    return at_best > allowed + ROUNDING or binomial_tail(events, trials, allowed) <= _BEYOND_DOUBT


def _at_worst(case: CaseTally, endless: float, depth: int) -> list[float]:
    missing = round(case.missing * depth / case.samples)
    return [*case.values[: depth - missing], *[endless] * missing]
