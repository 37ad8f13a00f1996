"""Which cells, gaps and edits are worst. Redraws and reports both go by it."""

from collections.abc import Sequence

from slicewatch.model.case import ALL
from slicewatch.model.dimensions import MEASURED_DIMENSIONS
from slicewatch.model.edit import Edit
from slicewatch.model.release import Cell
from slicewatch.model.replay import Gap

_STATUS_ORDER = ["regressed", "inconclusive", "improved", "ok"]


def worst_first(cells: Sequence[Cell]) -> list[Cell]:
    def badness(cell: Cell) -> tuple[int, bool, float, bool]:
        is_measured = cell.dimension in MEASURED_DIMENSIONS
        loss = (cell.against_wall or cell.candidate or 0) if is_measured else -(cell.delta or 0)
        return _STATUS_ORDER.index(cell.status), is_measured, -round(loss, 9), cell.slice != ALL

    return sorted(cells, key=badness)


_WORST_FIRST = ("regressed", "inconclusive", "ok", "too_few")


def worst_gaps_first(gaps: Sequence[Gap]) -> list[Gap]:
    return sorted(gaps, key=lambda g: (_WORST_FIRST.index(g.status), -round(abs(g.gap or 0), 9)))


def worst_edits_first(edits: Sequence[Edit]) -> list[Edit]:
    def harm(edit: Edit) -> tuple[bool, bool, float]:
        loss = (edit.baseline or 0) - (edit.candidate or 0)
        return edit.accepted_by is not None, edit.case is not None, -loss

    return sorted(edits, key=harm)
