"""Rule 2: missing answers can't help. Each cell is judged again as if they had all failed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.levels import ROUNDING
from slicewatch.decision.rules.cells import Judged
from slicewatch.decision.rules.schedules import schedule_of
from slicewatch.decision.tally import CaseTally, Tallies, cell_value
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, in_order
from slicewatch.model.release import Cell

_ENDLESS = 1e12
_STOPPING_CAUSES = ("drop", "rise", "unproven", "churn")


def accounted_for(
    evidence: Evidence, judge: Callable[[Evidence], list[Judged]]
) -> Iterator[Judged]:
    """The cells, and those that the candidate lost whole."""
    judged = judge(evidence)
    if (worst := _at_worst(evidence)) is None:
        yield from judged
        return
    actual = {(each.cell.slice, each.cell.dimension): each for each in judged}
    for at_worst in judge(worst):
        feared = at_worst.cell
        own = actual.get((feared.slice, feared.dimension)) or Judged(
            _vanished(evidence, feared), {}
        )
        cell = replace(own.cell, lost=feared.cases - own.cell.cases)
        # No redraw has shown that the loss of whole cases is noise, so that needs no proof.
        would_stop = feared.cause in _STOPPING_CAUSES and feared.status != "ok"
        could_hide = would_stop or (cell.lost and _is_suspect(feared))
        if could_hide and cell.status in ("ok", "improved"):
            cell = replace(cell, status="inconclusive", cause="lost")
            yield replace(own, cell=cell, wanted=_redraw(worst, cell) or own.wanted)
        else:
            yield replace(own, cell=cell)


def _at_worst(evidence: Evidence) -> Evidence | None:
    """With a failure for each answer that the candidate lacks. None if it lacks none."""
    now = _filled(evidence.now)
    if now is evidence.now:
        return None
    first = now if evidence.first is evidence.now else _filled(evidence.first)
    return replace(evidence, now=now, first=first)


def _redraw(worst: Evidence, cell: Cell) -> dict[str, int]:
    """Nothing, if the lost cases alone are more than the cell allows, and had their repeats."""
    allowed = (cell.max_drop or 0) * (cell.cases + cell.lost)
    return schedule_of(worst).redraw(cell, in_play=cell.lost <= allowed + ROUNDING)


def _is_suspect(cell: Cell) -> bool:
    return cell.max_drop is not None and -(cell.delta or 0) > cell.max_drop + ROUNDING


def _vanished(evidence: Evidence, feared: Cell) -> Cell:
    before = evidence.now.baseline[feared.dimension]
    members = [before[case] for case in evidence.slices[feared.slice] if case in before]
    return Cell(
        slice=feared.slice,
        dimension=feared.dimension,
        cases=0,
        baseline=cell_value(feared.dimension, members),
        candidate=None,
        delta=None,
        max_drop=feared.max_drop,
        undefined="no answer of the candidate's has a context",
    )


def _filled(look: Look) -> Look:
    filled: Tallies = {}
    changed = False
    for dimension in in_order([*look.baseline, *look.candidate]):
        own = look.candidate.get(dimension, {})
        replaced = {
            case: worst
            for case, before in look.baseline.get(dimension, {}).items()
            if before.values and (worst := _with_failures(look, dimension, case, before, own))
        }
        changed |= bool(replaced)
        if own or replaced:
            filled[dimension] = own | replaced
    return Look(look.baseline, filled, look.drawn) if changed else look


def _with_failures(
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
