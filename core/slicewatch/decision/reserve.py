"""A doubtful cell's second stage: more cases, until its fall is proven or a large one ruled out.

A cell takes only the start of its own slice's reserve. What other slices drew is left out, or the
doubtful ones would outweigh the rest.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from slicewatch.decision.cells import is_suspect, measure
from slicewatch.decision.evidence import Evidence, Look, Pair, Reserve
from slicewatch.decision.facts import Facts
from slicewatch.decision.precision import answered_classes
from slicewatch.decision.tally import ROUNDING, SIGNIFICANCE, CaseTally, Tallies
from slicewatch.decision.worst_case import with_failures
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import PRECISION
from slicewatch.model.release import Cell
from slicewatch.stats.loss import Loss
from slicewatch.stats.permutation import within_case_test
from slicewatch.stats.power import sample_variance

#: The cases that a slice has in all at each look, and that look's share of the level. The look that
#: empties the reserve has all that is left.
LOOKS = ((90, 0.05), (210, 0.1), (math.inf, 0.85))
#: Each look is a chance for a real loss to slip out, so leaving takes more than the bound's 90%.
#: The first look is the cheapest to be strict at.
_SURE_WITHOUT, _SURE_WITH_RESERVE = 0.98, 0.95
#: In standard errors.
_PLAINLY = 3


class _Pooled(NamedTuple):
    cell: Cell
    loss: Loss
    p_value: float


def is_in_play(facts: Facts) -> bool:
    """An unchanged system draws nothing."""
    return (facts.has_changed or _would_hold(facts)) and not _is_ruled_out(facts)


def drawn_on(facts: Facts) -> Facts:
    """After the last look that it needs and has the answers for."""
    if (reserve := facts.evidence.reserve) is None:
        return facts
    found = facts
    for cases, share in _looks(facts, reserve):
        if not _would_hold(found):  # people are asked for labels only to end a hold
            cases = [case for case in cases if case not in reserve.unscorable]
        if undrawn := [case for case in cases if case not in reserve.drawn]:
            return replace(found, to_draw=undrawn)
        labelled = {each.case for each in reserve.labels if each.dimension == facts.cell.dimension}
        if waiting := [c for c in cases if c in reserve.differing and c not in labelled]:
            return replace(found, to_label=waiting)
        if len(cases) > found.cell.reserve_cases:
            found = _with_cases(facts, reserve, cases, share) or found
        if found.has_proven_loss or _is_ruled_out(found):
            break
    return found


def with_cases_to_settle(facts: Facts, cell: Cell) -> Cell:
    if cell.cause not in ("unsettled", "too_small") or (loss := facts.loss) is None:
        return cell
    needed = loss.cases_to_settle(cell.max_unseen_drop or 0, SIGNIFICANCE / facts.family)
    return replace(
        cell, cases_to_tell=max(cell.cases + 1, math.ceil(needed * cell.cases / loss.cases))
    )


def _would_hold(facts: Facts) -> bool:
    return facts.is_unsettled or facts.awaits_proof


def _is_ruled_out(facts: Facts) -> bool:
    cell = facts.cell
    goal = min(2 * (cell.max_drop or 0), cell.max_unseen_drop or 0) + ROUNDING
    sure = _SURE_WITH_RESERVE if cell.reserve_cases else _SURE_WITHOUT
    return facts.loss is None or max(facts.loss.bound_at(sure), cell.loss_bound or 0) <= goal


def _looks(facts: Facts, reserve: Reserve) -> Iterator[tuple[Sequence[str], float]]:
    cell, left = facts.cell, 1.0
    own, have = reserve.slices.get(cell.slice, ()), len(facts.evidence.slices[cell.slice])
    for size, share in LOOKS:
        if size <= have:
            continue
        is_last = size - have >= len(own)
        cases = own if is_last else own[: int(size - have)]
        if cell.dimension == PRECISION:  # any class's case may be taken for it
            every = [case for case in reserve.slices[ALL] if case not in reserve.unscorable]
            cases = every if is_last else every[: every.index(cases[-1]) + 1]
        yield cases, left if is_last else share
        if is_last:
            return
        left -= share


def _with_cases(facts: Facts, reserve: Reserve, cases: Sequence[str], share: float) -> Facts | None:
    """None if these cases say nothing of it."""
    golden, evidence = facts.cell, _together(facts, reserve, cases)
    actual = _pooled(facts, evidence)
    worst = replace(evidence, now=with_failures(evidence.now))
    feared = actual if worst.now is evidence.now else _pooled(facts, worst)
    if actual is None or feared is None:
        return None
    p_value = min(1.0, actual.p_value * facts.family / share)
    suspect = is_suspect(actual.cell)
    proven = suspect and p_value <= SIGNIFICANCE
    if not proven and _has_little_to_lose(facts, reserve, cases):
        return None
    kept = ("churn", "repeats", "spearman", "rerun_p_value")
    cell = replace(
        actual.cell,
        **{name: getattr(golden, name) for name in kept},
        p_value=p_value,
        within_churn=suspect and not proven and facts.has_changed,
        loss_bound=feared.loss.bound,
        reserve_cases=len(cases),
        undefined="with reserve cases, the bound takes the place of a detectable drop",
    )
    found = replace(facts, cell=cell, loss=feared.loss, redraw=lambda _: {}, with_power=lambda c: c)
    in_doubt = not _is_ruled_out(found)
    at_worst = replace(found, cell=feared.cell, could_be_unsettled=False)
    return replace(
        found,
        has_proven_loss=proven,
        has_proven_gain=False,
        awaits_proof=facts.awaits_proof and suspect and in_doubt,
        could_hide_a_loss=facts.could_hide_a_loss and in_doubt,
        could_be_unsettled=at_worst.is_unsettled,
    )


def _dimension_of(facts: Facts) -> str:
    own = facts.cell.dimension
    return str(facts.evidence.label_dimension) if own == PRECISION else own


def _together(facts: Facts, reserve: Reserve, cases: Sequence[str]) -> Evidence:
    """The cell's golden cases and these, as the evidence of that cell alone."""
    evidence, cell, dimension = facts.evidence, facts.cell, _dimension_of(facts)
    golden = evidence.slices[ALL if cell.dimension == PRECISION else cell.slice]
    by_people = _by_people(facts, reserve, cases)

    def side(at: int, own: Mapping[str, CaseTally], more: Mapping[str, CaseTally]) -> Tallies:
        found = {c: own[c] for c in golden if c in own} | {c: more[c] for c in cases if c in more}
        return {dimension: found | {case: pair[at] for case, pair in by_people.items()}}

    now, drawn = evidence.now, reserve.look
    look = Look(
        side(0, now.baseline.get(dimension, {}), drawn.baseline.get(dimension, {})),
        side(1, now.candidate.get(dimension, {}), drawn.candidate.get(dimension, {})),
        {**now.drawn, **dict.fromkeys(cases, (1, 1))},
    )
    classes = {**evidence.classes, **{c: reserve.classes[c] for c in cases if c in reserve.classes}}
    members = {cell.slice: [*golden, *cases]}
    return replace(evidence, slices=members, now=look, first=look, classes=classes)


def _by_people(facts: Facts, reserve: Reserve, cases: Sequence[str]) -> dict[str, Pair]:
    """Answers that are alike have no label, and count as the golden cases' score on both sides."""

    def tally(value: float | None) -> CaseTally:
        return CaseTally(1, int(value is None), [] if value is None else [value], 1, 1)

    usual = facts.cell.baseline
    values: dict[str, tuple[float | None, float | None]] = {
        each.case: (each.baseline, each.candidate)
        for each in reserve.labels
        if each.dimension == facts.cell.dimension
    }
    return {
        case: (tally(then), tally(now))
        for case in cases
        if case in reserve.unscorable
        for then, now in [values.get(case, (usual, usual if case in reserve.alike else None))]
    }


def _pooled(facts: Facts, evidence: Evidence) -> _Pooled | None:
    """The test swaps whole cases, so it allows for churn and rerun noise at once."""
    name, dimension, golden = facts.cell.slice, facts.cell.dimension, facts.loss
    if dimension == PRECISION:
        answered = next((each for each in answered_classes(evidence) if each.slice == name), None)
        if answered is None or (of_class := answered.cell(evidence.settings)).delta is None:
            return None
        return _Pooled(of_class, answered.loss(of_class.delta), answered.swap_test().worse)
    cell = measure(evidence, name, dimension)
    if golden is None or cell is None or cell.delta is None:
        return None
    pairs = evidence.now.pairs(dimension, evidence.slices[name]).values()
    variance = sample_variance([now.mean - then.mean for then, now in pairs])
    loss = Loss(-cell.delta, cell.cases, max(variance, golden.variance), golden.step)
    return _Pooled(cell, loss, within_case_test(([a.mean], [b.mean]) for a, b in pairs).worse)


def _has_little_to_lose(facts: Facts, reserve: Reserve, cases: Sequence[str]) -> bool:
    """Cases that even the baseline fails, say for wrong expected answers, water a loss down."""
    tallies = reserve.look.baseline.get(facts.cell.dimension, {})
    scores = [tallies[case].mean for case in cases if case in tallies and tallies[case].values]
    if not scores or (golden := facts.cell.baseline) is None:
        return False
    error = math.sqrt((1 / len(scores) + 1 / facts.cell.cases) / 4)
    return fmean(scores) < min(golden / 2, golden - _PLAINLY * error)
