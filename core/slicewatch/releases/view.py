"""Cells laid out as slices by dimensions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from slicewatch.model.dimensions import PRECISION, in_order
from slicewatch.model.run import RunCell

if TYPE_CHECKING:
    from slicewatch.model.release import Cell

AnyCell = TypeVar("AnyCell", "Cell", RunCell)


def by_slice(cells: Sequence[AnyCell]) -> dict[str, dict[str, AnyCell]]:
    rows: dict[str, dict[str, AnyCell]] = {}
    for cell in cells:
        rows.setdefault(cell.slice, {})[cell.dimension] = cell
    return rows


def cases_of(row: Mapping[str, AnyCell]) -> int:
    """Of a slice. Precision also counts the other classes' cases that were taken for it."""
    return max((cell.cases for name, cell in row.items() if name != PRECISION), default=0)


def dimensions_in(cells: Sequence[AnyCell]) -> list[str]:
    return in_order(cell.dimension for cell in cells)


def reach_of(cells: Sequence["Cell"]) -> float:
    """Half the width of an axis that holds their deltas, intervals and limits."""
    spans = [(cell.interval.low, cell.interval.high) for cell in cells if cell.interval]
    marks = [(cell.delta or 0, cell.max_drop or 0) for cell in cells]
    return 1.05 * max([0.1, *(abs(each) for pair in (*spans, *marks) for each in pair)])
