"""Cells laid out as slices by dimensions."""

from collections.abc import Sequence
from typing import TypeVar

from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.release import Cell
from slicewatch.model.run import RunCell

AnyCell = TypeVar("AnyCell", Cell, RunCell)


def by_slice(cells: Sequence[AnyCell]) -> dict[str, dict[str, AnyCell]]:
    rows: dict[str, dict[str, AnyCell]] = {}
    for cell in cells:
        rows.setdefault(cell.slice, {})[cell.dimension] = cell
    return rows


def dimensions_in(cells: Sequence[AnyCell]) -> list[str]:
    present = {cell.dimension for cell in cells}
    return [dimension for dimension in DIMENSIONS if dimension in present]
