"""The evidence with a failure in the place of each missing answer, which so can never help."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from slicewatch.decision import redraws
from slicewatch.decision.cells import is_suspect
from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.facts import Facts
from slicewatch.decision.tally import CaseTally, Tallies, cell_value
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, PRECISION, in_order
from slicewatch.model.release import Cell

_ENDLESS = 1e12
#: The causes for which a cell would stop the release, had its missing answers failed.
_FALLS = ("drop", "rise", "unproven", "churn")


def worst_case(evidence: Evidence) -> Evidence | None:
    """With a failure for each answer that the candidate lacks. None if it lacks none."""
    now = with_failures(evidence.now)
    if now is evidence.now:
        return None
    first = now if evidence.first is evidence.now else with_failures(evidence.first)
    return replace(evidence, now=now, first=first)


def beside_the_worst_case(
    evidence: Evidence, actual: Sequence[Facts], worst: Evidence, feared: Iterable[Cell]
) -> list[Facts]:
    """Missing answers can't help. `feared` are the worst case's cells, with their statuses."""
    known = {(each.cell.slice, each.cell.dimension): each for each in actual}
    found = []
    for at_worst in feared:
        own = known.get((at_worst.slice, at_worst.dimension)) or _vanished(evidence, at_worst)
        cell = replace(own.cell, lost=at_worst.cases - own.cell.cases)
        if cell.loss_bound is not None and at_worst.loss_bound is not None:
            cell = replace(cell, loss_bound=max(cell.loss_bound, at_worst.loss_bound))
        # An error is no sign of a slow answer, unless someone has set a limit that it could evade.
        would_stop = (
            at_worst.cause in _FALLS and at_worst.status != "ok" and not cell.has_usual_limit
        )
        # No redraw has shown that the loss of whole cases is noise, so that needs no proof.
        lost_too_many = cell.lost != 0 and at_worst.max_drop is not None and is_suspect(at_worst)
        redraw = partial(redraws.with_lost_answers, worst, own.redraw)
        found.append(
            replace(
                own,
                cell=cell,
                could_hide_a_loss=would_stop or lost_too_many,
                could_be_unsettled=at_worst.cause == "unsettled",
                redraw=redraw,
            )
        )
    return found


def _vanished(evidence: Evidence, feared: Cell) -> Facts:
    """Of a cell that the baseline had, and in which the candidate has no value at all."""
    before = evidence.now.baseline.get(feared.dimension, {})
    members = [before[case] for case in evidence.slices[feared.slice] if case in before]
    lacks = "is of this class" if feared.dimension == PRECISION else "has a context"
    cell = Cell(
        slice=feared.slice,
        dimension=feared.dimension,
        cases=0,
        baseline=cell_value(feared.dimension, members) if members else feared.baseline,
        candidate=None,
        delta=None,
        max_drop=feared.max_drop,
        undefined=f"no answer of the candidate's {lacks}",
    )
    return Facts(evidence, cell)


def with_failures(look: Look) -> Look:
    filled: Tallies = {}
    changed = False
    for dimension in in_order([*look.baseline, *look.candidate]):
        own = look.candidate.get(dimension, {})
        replaced = {
            case: worst
            for case, before in look.baseline.get(dimension, {}).items()
            if before.values and (worst := _failing(look, dimension, case, before, own))
        }
        changed |= bool(replaced)
        if own or replaced:
            filled[dimension] = own | replaced
    return Look(look.baseline, filled, look.drawn) if changed else look


def _failing(
    look: Look, dimension: str, case: str, before: CaseTally, own: Mapping[str, CaseTally]
) -> CaseTally | None:
    after = own.get(case)
    if dimension in MEASURED_DIMENSIONS:
        # One endless figure would be all of a mean, and an error is no sign of a high cost.
        is_a_tail = DIMENSIONS[dimension].reduce == "p95"
        return _padded(after, [_ENDLESS] * after.errors) if after and is_a_tail else None
    if after is None:
        drawn, planned = look.drawn.get(case, (0, 0))
        after = CaseTally(drawn=drawn, planned=planned)
    # A baseline that has a context only now and then asks no more of the candidate.
    due = max(after.samples, round(after.drawn * before.samples / before.drawn))
    return _padded(after, [0.0] * (due - len(after.values)))


def _padded(tally: CaseTally, failures: Sequence[float]) -> CaseTally | None:
    if not failures:
        return None
    values = [*tally.values, *failures]
    return replace(tally, values=values, samples=max(tally.samples, len(values)), errors=0)
