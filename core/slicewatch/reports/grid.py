"""Cells laid out as slices by dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.run import RunCell

if TYPE_CHECKING:
    from slicewatch.model.release import Cell

AnyCell = TypeVar("AnyCell", "Cell", RunCell)


def by_slice(cells: Sequence[AnyCell]) -> dict[str, dict[str, AnyCell]]:
    rows: dict[str, dict[str, AnyCell]] = {}
    for cell in cells:
        rows.setdefault(cell.slice, {})[cell.dimension] = cell
    return rows


def dimensions_in(cells: Sequence[AnyCell]) -> list[str]:
    present = {cell.dimension for cell in cells}
    return [dimension for dimension in DIMENSIONS if dimension in present]
