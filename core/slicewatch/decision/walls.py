"""Limits that need no baseline and no test, such as `min_safety` and `p95_ms`."""

from collections.abc import Sequence

from slicewatch.decision.levels import ROUNDING
from slicewatch.decision.tally import CaseTally, cell_value, even_values
from slicewatch.model.depth import FULL_DEPTH
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.run import RunCell
from slicewatch.stats.estimates import p95
from slicewatch.stats.power import binomial_tail

_BEYOND_DOUBT = 0.001
_SHARE_OVER_P95 = 0.05


def wall_of(settings: GateSettings, name: str, dimension: str) -> float | None:
    return settings.limit(name, DIMENSIONS[dimension].wall_setting)


def breaches(dimension: str, value: float | None, wall: float | None) -> bool:
    if value is None or wall is None:
        return False
    return value > wall + ROUNDING if dimension in MEASURED_DIMENSIONS else value < wall - ROUNDING


def breached_walls(cells: Sequence[RunCell], settings: GateSettings) -> list[RunCell]:
    return [
        cell
        for cell in cells
        if breaches(cell.dimension, cell.value, wall_of(settings, cell.slice, cell.dimension))
    ]


def could_breach(dimension: str, cases: Sequence[CaseTally], wall: float) -> bool:
    """Whether the wall would fall if every missing sample had been as bad as can be."""
    endless = 1e18
    if DIMENSIONS[dimension].reduce == "p95":
        depth = min(case.planned for case in cases) or 1
        worst = p95(
            [ms for case in cases for ms in _at_worst(case, endless, min(depth, case.samples))]
        )
    elif dimension in MEASURED_DIMENSIONS:
        worst = endless if any(case.missing for case in cases) else cell_value(dimension, cases)
    else:
        worst = sum(sum(case.values) / case.samples for case in cases) / len(cases)
    return breaches(dimension, worst, wall)


def is_beyond_doubt(dimension: str, cases: Sequence[CaseTally], wall: float) -> bool:
    """Whether a redraw would be wasted: it can't undo the breach, or luck can't explain it."""
    if DIMENSIONS[dimension].reduce == "p95":
        allowed = _SHARE_OVER_P95
        bad = [[ms > wall for ms in values] for values in even_values(cases) if values]
    elif dimension in MEASURED_DIMENSIONS:
        return False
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
