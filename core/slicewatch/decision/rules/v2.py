"""Rule 2: did a slice fall by more than rerun noise and this change's own churn explain?

docs/gate.md explains it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from slicewatch.decision import walls
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.measures import is_unmeasured
from slicewatch.decision.outcome import Outcome
from slicewatch.decision.rules import blindness, cells, churn, lost_answers, protection, v1
from slicewatch.decision.rules.cells import Judged
from slicewatch.decision.rules.schedules import schedule_of
from slicewatch.model.release import Cell
from slicewatch.model.verdict import Layer, gravest

NUMBER = 2


def decide(evidence: Evidence, layer: Layer) -> Outcome:
    judged, failed_smoke = v1.cells_of_layer(evidence, layer, judge_cells)
    failing_new = v1.failing_new_cases(evidence)
    protected = protection.stopping_cases(evidence)
    silences = blindness.silences(evidence)
    creep = [each.cell for each in against_anchor(evidence, layer) if _creeps(each)]
    verdict = gravest(
        v1.verdict_on(judged, failing_new),
        *("block" if each.state == "broken" else "hold" for each in protected),
        "hold" if silences or creep or not evidence.scored else "pass",
    )
    return Outcome(verdict, judged, failing_new, failed_smoke, protected, silences, creep)


def judge_cells(evidence: Evidence) -> list[Cell]:
    return [each.with_power(each.cell) for each in examine(evidence)]


def examine(evidence: Evidence) -> list[Judged]:
    """Each cell with the redraw that it asks for."""
    # A slice that was reworded whole is an edit, which the second decision answers for.
    evidence = replace(evidence, reworded=frozenset())
    # Churn is measured on the answers that there are, also where the missing ones count as failed.
    judge = partial(cells.judge, allowances=churn.allowances(evidence))
    blind, found = blindness.blind_dimensions(evidence), []
    for each in lost_answers.accounted_for(evidence, judge):
        cell, wanted = each.cell, each.wanted
        if evidence.other_user:
            cell, wanted = replace(cell, status="inconclusive", cause="other_user"), {}
        elif _is_diluted(evidence, cell):
            cell = replace(cell, status="regressed", cause="wall", against_wall=cell.candidate)
            wanted = schedule_of(evidence).redraw(cell, in_play=False)
        elif cell.dimension in blind and cell.cases and cell.status in ("ok", "improved"):
            cell, wanted = replace(cell, status="inconclusive", cause="blind"), {}
        elif cell.cause == "missing" and is_unmeasured(evidence, cell):
            cell, wanted = replace(cell, cause="unmeasured"), {}
        found.append(replace(each, cell=cell, wanted=wanted))
    return found


def against_anchor(evidence: Evidence, layer: Layer) -> list[Judged]:
    if (anchor := evidence.anchor) is None or layer == "smoke" or anchor.other_user:
        return []
    return [
        each
        for each in cells.judge(anchor, churn.allowances(anchor))
        if each.cell.max_drop is not None
    ]


def redraws_of_cases(evidence: Evidence, judged: Sequence[Judged]) -> dict[str, int]:
    """The protected cases that are in doubt. A proven fall of a slice makes that needless."""
    if any(each.cell.cause in ("drop", "rise") and not each.wanted for each in judged):
        return {}
    return protection.wanted_redraws(evidence)


def _creeps(judged: Judged) -> bool:
    """A fall that is not proven holds only where a redraw is still due."""
    cell = judged.cell
    if cell.cause == "unproven":
        return bool(judged.wanted) and v1.moved_past_its_limit(cell)[0]
    return cell.cause in ("drop", "churn") and cell.status != "ok"


def _is_diluted(evidence: Evidence, cell: Cell) -> bool:
    """The paired cases must keep a wall by themselves, or easy new cases could mend a breach."""
    if cell.status == "regressed" or cell.cause == "untrusted" or not cell.cases:
        return False
    if not walls.breaches(cell.dimension, cell.candidate, cell.wall):
        return False
    before, after = (
        side[cell.dimension] for side in (evidence.now.baseline, evidence.now.candidate)
    )
    return not all(case in before for case in evidence.slices[cell.slice] if case in after)
