"""Cells laid out as slices by dimensions."""

from collections.abc import Sequence
from typing import TypeVar

from slicewatch.gate.release import Cell
from slicewatch.runs.results import RunCell
from slicewatch.scoring.base import DIMENSIONS, Dimension

AnyCell = TypeVar("AnyCell", Cell, RunCell)


def by_slice(cells: Sequence[AnyCell]) -> dict[str, dict[Dimension, AnyCell]]:
    rows: dict[str, dict[Dimension, AnyCell]] = {}
    for cell in cells:
        rows.setdefault(cell.slice, {})[cell.dimension] = cell
    return rows


def dimensions_in(cells: Sequence[AnyCell]) -> list[Dimension]:
    present = {cell.dimension for cell in cells}
    return [dimension for dimension in DIMENSIONS if dimension in present]
