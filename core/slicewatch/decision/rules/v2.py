"""Rule 2: rule 1's cells, and all that could make a worse release pass them.

docs/gate.md explains it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from slicewatch.decision import walls
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.outcome import Outcome
from slicewatch.decision.rules import blindness, lost_answers, protection, v1
from slicewatch.model.release import Cell
from slicewatch.model.verdict import Layer, gravest

NUMBER = 2


def decide(evidence: Evidence, layer: Layer) -> Outcome:
    cells, failed_smoke = v1.cells_of_layer(evidence, layer, judge_cells)
    failing_new = v1.failing_new_cases(evidence)
    protected = protection.stopping_cases(evidence)
    silences = blindness.silences(evidence)
    verdict = gravest(
        v1.verdict_on(cells, failing_new),
        *("block" if each.state == "broken" else "hold" for each in protected),
        "hold" if silences else "pass",
    )
    return Outcome(verdict, cells, failing_new, failed_smoke, protected, silences)


def judge_cells(evidence: Evidence) -> list[Cell]:
    # A slice that was reworded whole is an edit, which the second decision answers for.
    evidence = replace(evidence, reworded=frozenset())
    cells = lost_answers.accounted_for(evidence, v1.judge_cells(evidence))
    cells = [_undiluted(evidence, cell) for cell in cells]
    blind = blindness.blind_dimensions(evidence)
    return [
        replace(cell, status="inconclusive", cause="blind")
        if cell.dimension in blind and cell.cases and cell.status in ("ok", "improved")
        else cell
        for cell in cells
    ]


def _undiluted(evidence: Evidence, cell: Cell) -> Cell:
    """The paired cases must keep a wall by themselves, or easy new cases could mend a breach."""
    if cell.status == "regressed" or cell.cause == "untrusted" or not cell.cases:
        return cell
    if not walls.breaches(cell.dimension, cell.candidate, cell.wall):
        return cell
    before, after = (
        side[cell.dimension] for side in (evidence.now.baseline, evidence.now.candidate)
    )
    if all(case in before for case in evidence.slices[cell.slice] if case in after):
        return cell
    return replace(cell, status="regressed", cause="wall", against_wall=cell.candidate)


def redraws_of_cells(
    evidence: Evidence, cells: Sequence[Cell]
) -> Iterator[tuple[Cell, dict[str, int]]]:
    """Each cell with the depth to which its cases should be drawn next, if it is in doubt."""
    worst = lost_answers.at_worst(evidence) if any(c.cause == "lost" for c in cells) else None
    for cell in cells:
        if worst and cell.cause == "lost":
            yield cell, lost_answers.wanted_redraw(worst, cell)
        else:
            yield cell, v1.wanted_redraw(evidence, cell)


def redraws_of_cases(evidence: Evidence, cells: Sequence[Cell]) -> dict[str, int]:
    """The protected cases that are in doubt. A proven fall of a slice makes that needless."""
    if any(cell.cause in ("drop", "rise") for cell in cells):
        return {}
    found = protection.stopping_cases(evidence)
    return {each.case: depth for each in found if (depth := protection.next_depth(evidence, each))}
