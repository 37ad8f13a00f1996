"""Rule 2: the status of each class's precision."""

from collections.abc import Mapping
from dataclasses import replace

from slicewatch.decision.levels import SIGNIFICANCE
from slicewatch.decision.precision import Answered
from slicewatch.decision.rules import v1
from slicewatch.decision.rules.churn import Allowance
from slicewatch.decision.rules.schedules import Schedule
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import PRECISION
from slicewatch.model.release import Cell


def judge(
    schedule: Schedule, answered: Answered, allowance: Allowance | None, cells_tested: int
) -> tuple[Cell, Mapping[str, int]]:
    """The cell, and the redraw that it asks for."""
    evidence = schedule.evidence
    cell = answered.cell(evidence.settings.allowed_drop(answered.slice, PRECISION))
    is_suspect, has_gained = v1.moved_past_its_limit(cell)
    if not cell.cases:
        return cell, {}
    on_churn = evidence.settings.on_churn(cell.slice)
    churn = allowance.overall.variance if allowance else 0.0
    looks = len(schedule.depths) + 1 if any(evidence.redrawable) else 1
    alone = answered.rerun_test() if evidence.tested else None
    rerun = alone and alone.times(cells_tested * looks)
    swapped = answered.swap_test().times(cells_tested) if churn else None
    deciding = [each for each in (rerun, None if on_churn == "block" else swapped) if each]
    cell = replace(
        cell,
        p_value=max((each.worse for each in deciding), default=None),
        rerun_p_value=rerun.worse if rerun else None,
        churn=churn,
    )
    if has_gained and all(each.better <= SIGNIFICANCE for each in deciding):
        return replace(cell, status="improved", cause="gain"), {}
    if not is_suspect:
        return cell, {}
    if all(each.worse <= SIGNIFICANCE for each in deciding):
        return replace(cell, status="regressed", cause="drop"), {}
    is_within_churn = swapped is not None and swapped.worse > SIGNIFICANCE and on_churn != "block"
    is_real = rerun is None or rerun.worse <= SIGNIFICANCE
    if is_within_churn and (is_real or not any(evidence.redrawable)):
        cell = replace(cell, status="ok" if on_churn == "allow" else "inconclusive")
        # Churn that is only a guess so far may turn out to be noise.
        return replace(
            cell, cause="churn", within_churn=True
        ), allowance.wanted if allowance else {}
    # Chance alone gives about one cell of a gate such a p-value, so a weaker one is no lead.
    is_a_lead = alone is not None and alone.worse * cells_tested <= 0.5
    wanted = _redraw(schedule) if is_a_lead else {}
    if wanted or not any(evidence.redrawable):
        return replace(cell, status="inconclusive", cause="unproven"), wanted
    return replace(cell, cause="underpowered"), {}


def _redraw(schedule: Schedule) -> dict[str, int]:
    """Any case may be taken for the class. Redrawing only those that were would thin them out."""
    evidence = schedule.evidence
    total = Cell(
        slice=ALL,
        dimension=str(evidence.label_dimension),
        cases=0,
        baseline=None,
        candidate=None,
        delta=None,
    )
    depth = schedule.next_depth(v1.least_drawn(evidence, total))
    return dict.fromkeys(evidence.classes, depth) if depth else {}
