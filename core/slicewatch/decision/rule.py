"""The gate's rule: evidence in, cells and a verdict out. docs/gate.md explains it.

There are two ordered tables of checks, and in each the first that applies wins. One gives each cell
its status, and the other the release its verdict. Whatever could give the same samples another
verdict takes a new NUMBER, and the rule as it was goes into `archive`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from slicewatch.decision import fields, guards, redraws, reserve, smoke, spot_checks
from slicewatch.decision.cells import has_limit, is_suspect, is_unmeasured, lacks_too_much
from slicewatch.decision.churn import Allowance, allowances
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.facts import Facts, cell_facts
from slicewatch.decision.redraws import Depths
from slicewatch.decision.tally import is_change
from slicewatch.decision.worst_case import beside_the_worst_case, worst_case
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import MEASURED_DIMENSIONS
from slicewatch.model.edit import Unedited
from slicewatch.model.gate_settings import Layer, Verdict
from slicewatch.model.release import Cause, Cell, CellStatus, ProtectedCase, Silence, SpotCheck
from slicewatch.model.replay import Replay

NUMBER = 3
_FEWEST_AT_ONCE = 3


class CellCheck(NamedTuple):
    status: CellStatus
    cause: Cause
    applies: Callable[[Facts], bool]
    #: False where no further repeat could change it.
    may_redraw: bool = True
    #: False for what concerns only the release itself, and not its anchor or its worst case.
    in_any_comparison: bool = True


CELL_CHECKS = (
    CellCheck("inconclusive", "other_user", lambda f: f.evidence.other_user, may_redraw=False),
    CellCheck("inconclusive", "untrusted", lambda f: f.is_untrusted),
    CellCheck("regressed", "rise", lambda f: f.has_proven_loss and f.cell.max_rise is not None),
    CellCheck("regressed", "drop", lambda f: f.has_proven_loss),
    CellCheck("regressed", "wall", lambda f: guards.breaches_its_wall(f.cell)),
    CellCheck("regressed", "rank", lambda f: guards.is_reordered(f.cell)),
    CellCheck("regressed", "wall", lambda f: f.old_cases_breach_its_wall, in_any_comparison=False),
    CellCheck(
        "inconclusive",
        "unmeasured",
        lambda f: lacks_too_much(f.cell) and is_unmeasured(f.evidence, f.cell),
        may_redraw=False,
        in_any_comparison=False,
    ),
    CellCheck("inconclusive", "missing", lambda f: lacks_too_much(f.cell)),
    CellCheck("inconclusive", "unproven", lambda f: f.awaits_proof),
    CellCheck("inconclusive", "wall_at_risk", lambda f: guards.risks_its_wall(f.evidence, f.cell)),
    CellCheck("inconclusive", "unanswered", lambda f: guards.lacks_a_new_case(f.evidence, f.cell)),
    CellCheck("inconclusive", "churn", lambda f: f.cell.within_churn and not f.allows_churn),
    CellCheck("inconclusive", "lost", lambda f: f.could_hide_a_loss),
    CellCheck("inconclusive", "blind", lambda f: f.is_blind, may_redraw=False),
    CellCheck("inconclusive", "undrawn", lambda f: bool(f.to_draw) and is_suspect(f.cell)),
    CellCheck("inconclusive", "unsettled", lambda f: f.is_unsettled),
    CellCheck("ok", "too_small", lambda f: f.could_be_large),
    CellCheck("ok", "churn", lambda f: f.cell.within_churn),
    CellCheck("ok", "underpowered", lambda f: is_suspect(f.cell)),
    CellCheck("improved", "gain", lambda f: f.has_proven_gain),
)
#: The causes that more cases could change.
_OPEN = (None, "unproven", "churn", "lost", "unsettled", "too_small", "underpowered", "gain")
#: Whatever else could stop a field stops its dimension's own cell.
_FIELD_CHECKS = tuple(c for c in CELL_CHECKS if c.cause in (*_OPEN, "drop", "undrawn"))


class ReleaseCheck(NamedTuple):
    verdict: Verdict
    code: str
    #: The cells or cases that make it apply, or just whether it does.
    find: Callable[["Outcome"], Sequence[Any] | bool]
    #: False if it is no verdict on the golden set as it is now.
    is_offline: bool = True


RELEASE_CHECKS = (
    ReleaseCheck("block", "regressed", lambda o: o.cells_that_are("regressed")),
    ReleaseCheck("block", "protected_broke", lambda o: o.protected_cases(broken=True)),
    ReleaseCheck("block", "new_cases_fail", lambda o: o.failing_new),
    ReleaseCheck("block", "people_see_a_fall", lambda o: o.fallen_by_people),
    ReleaseCheck("block", "replay", lambda o: o.replay_that_would("block"), is_offline=False),
    ReleaseCheck("hold", "edits", lambda o: o.hidden_by_edits, is_offline=False),
    ReleaseCheck("hold", "inconclusive", lambda o: o.cells_that_are("inconclusive")),
    ReleaseCheck("hold", "protected_in_doubt", lambda o: o.protected_cases(broken=False)),
    ReleaseCheck("hold", "empty_answers", lambda o: o.silences),
    ReleaseCheck("hold", "creep", lambda o: o.creep),
    ReleaseCheck("hold", "nothing_scored", lambda o: o.scores_nothing),
    ReleaseCheck("hold", "no_pair", lambda o: not any(cell.cases for cell in o.cells)),
    ReleaseCheck("hold", "undrawn_reserve", lambda o: o.leaves_reserve_undrawn),
    ReleaseCheck("hold", "spot_check", lambda o: o.spot_checks_due),
    ReleaseCheck("hold", "replay", lambda o: o.replay_that_would("hold"), is_offline=False),
)


def decide(evidence: Evidence, layer: Layer) -> "Outcome":
    """On the golden set. The gate adds the replay, and the decision without the edits."""
    judged, failed_smoke = _judged_in(evidence, layer)
    return Outcome(
        evidence=evidence,
        cells=list(map(_with_power, judged)),
        needs_reserve=any(each.needs_reserve for each in judged),
        to_draw=[(each.cell.slice, each.facts.to_draw) for each in draws_from_reserve(judged)],
        to_label=_to_label(judged),
        spot_checks=spot_checks.judged(evidence),
        failed_smoke=failed_smoke,
        failing_new=guards.failing_new_cases(evidence),
        protected=guards.stopping_cases(evidence, redraws.schedule_of(evidence).depths[-1]),
        silences=guards.silences(evidence),
        creep=[_named(e, e.cell) for e in against_anchor(evidence, layer) if _creeps(e)],
    )


class Stop(NamedTuple):
    """A release check that applies, with what it found."""

    check: ReleaseCheck
    found: Sequence[Any]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """All that the release checks look at, and the verdict that they give."""

    evidence: Evidence
    cells: list[Cell]
    failed_smoke: bool
    failing_new: list[str]
    protected: Sequence[ProtectedCase]
    silences: Sequence[Silence]
    #: The cells that fell too far from the anchor.
    creep: Sequence[Cell]
    #: Whether the golden cases left some cell in doubt.
    needs_reserve: bool
    #: The slices that the gate should draw on next, each with its cases.
    to_draw: list[tuple[str, Sequence[str]]]
    #: By dimension, the reserve's traces that people must label to end a hold.
    to_label: dict[str, list[str]]
    spot_checks: Sequence[SpotCheck]
    replay: Replay | None = None
    unedited: Unedited | None = None

    @cached_property
    def stops(self) -> list[Stop]:
        """In the table's order, so the first one decides."""
        results = ((check, check.find(self)) for check in RELEASE_CHECKS)
        return [Stop(check, () if found is True else found) for check, found in results if found]

    @property
    def verdict(self) -> Verdict:
        return self.stops[0].check.verdict if self.stops else "pass"

    @property
    def offline_verdict(self) -> Verdict:
        return next((each.check.verdict for each in self.stops if each.check.is_offline), "pass")

    def cells_that_are(self, status: CellStatus) -> list[Cell]:
        return [cell for cell in self.cells if cell.status == status]

    def protected_cases(self, *, broken: bool) -> list[ProtectedCase]:
        return [each for each in self.protected if (each.state == "broken") == broken]

    def replay_that_would(self, verdict: Verdict) -> list[Replay]:
        return [self.replay] if self.replay and self.replay.verdict == verdict else []

    @property
    def leaves_reserve_undrawn(self) -> bool:
        """It might have blocked, so whatever kept it from being drawn must not help."""
        return bool(self.to_draw) or (self.needs_reserve and self.evidence.skips_reserve)

    @property
    def fallen_by_people(self) -> list[SpotCheck]:
        return [each for each in self.spot_checks if each.state == "fell"]

    @property
    def spot_checks_due(self) -> list[SpotCheck]:
        return [each for each in self.spot_checks if spot_checks.is_due(self.evidence, each)]

    @property
    def largest_unseen_drop(self) -> float | None:
        bounds = [c.loss_bound for c in self.cells if c.status in ("ok", "improved")]
        return max((max(0.0, each) for each in bounds if each is not None), default=None)

    @property
    def scores_nothing(self) -> bool:
        has_scores = any(c.cases or c.dimension not in MEASURED_DIMENSIONS for c in self.cells)
        return not (self.evidence.scored and has_scores)

    @property
    def hidden_by_edits(self) -> list[Unedited]:
        return [self.unedited] if self.unedited and self.unedited.holds else []

    def hides(self, unedited: "Outcome") -> bool:
        """Whether something stops the release without the edits that does not stop it here."""
        is_new = self.verdict == "pass" or not _all_found(unedited) <= _all_found(self)
        return unedited.verdict != "pass" and is_new


class Judged(NamedTuple):
    """A cell with its status, and the redraw that it asks for."""

    cell: Cell
    wanted: Depths
    facts: Facts
    #: Whether its golden cases left it in doubt, after all their redraws.
    needs_reserve: bool = False
    #: Set if it is of one field. Its cell is then named as the slice of its cases is.
    field: fields.Field | None = None


def examine(evidence: Evidence) -> list[Judged]:
    """Every cell of the release itself."""
    # Churn is measured on the answers that there are, also where the missing ones count as failed.
    churn, blind = allowances(evidence), guards.blind_dimensions(evidence)
    found = cell_facts(evidence, churn)
    if worst := worst_case(evidence):
        feared = (each.cell for each in _compared(worst, churn))
        found = beside_the_worst_case(evidence, found, worst, feared)
    seen = (replace(f, is_blind=f.cell.dimension in blind and f.cell.cases > 0) for f in found)
    judged = [_with_reserve(_judged(each, CELL_CHECKS)) for each in seen]
    return [*judged, *_of_fields(evidence)]


def against_anchor(evidence: Evidence, layer: Layer) -> list[Judged]:
    if (anchor := evidence.anchor) is None or layer == "smoke" or anchor.other_user:
        return []
    judged = (*_compared(anchor, allowances(anchor)), *_of_fields(anchor))
    return [each for each in judged if has_limit(each.cell)]


def redraws_of_cases(evidence: Evidence, judged: Sequence[Judged]) -> Depths:
    """The protected cases that are in doubt. A proven fall of a slice makes that needless."""
    if any(each.cell.cause in ("drop", "rise") and not each.wanted for each in judged):
        return {}
    return redraws.of_protected_cases(evidence)


def draws_from_reserve(judged: Sequence[Judged]) -> list[Judged]:
    """The worst third of the cells that want more, since a proven fall spares the others."""
    if any(each.cell.status == "regressed" for each in judged):
        return []
    wanting = sorted((e for e in judged if e.facts.to_draw), key=lambda e: e.cell.delta or 0)
    return wanting[: max(_FEWEST_AT_ONCE, len(wanting) // 3)]


def _judged(facts: Facts, checks: Iterable[CellCheck]) -> Judged:
    if (check := next((each for each in checks if each.applies(facts)), None)) is None:
        return Judged(facts.cell, facts.redraw(facts.cell), facts)
    cell = replace(facts.cell, status=check.status, cause=check.cause)
    if check.cause == "wall" and not guards.breaches_its_wall(cell):  # only its old cases do
        cell = replace(cell, against_wall=cell.candidate)
    return Judged(cell, facts.redraw(cell) if check.may_redraw else {}, facts)


def _of_fields(evidence: Evidence) -> Iterator[Judged]:
    """A field has a cell on the total, and in a slice only where it has plainly fallen."""
    for field in fields.fields_in(evidence):
        total, whole = field.total, field.evidence
        found = [
            _with_reserve(_judged(each, _FIELD_CHECKS), _FIELD_CHECKS)
            for each in cell_facts(total, allowances(total))
        ]
        if field.varies and len(whole.slices) > 1:
            in_slices = (_judged(f, _FIELD_CHECKS) for f in cell_facts(whole, allowances(whole)))
            found += (e for e in in_slices if e.cell.slice != ALL and _is_plain_fall(e.cell))
        yield from (each._replace(field=field) for each in found)


def _is_plain_fall(cell: Cell) -> bool:
    """Among so many cells, some always fall a little."""
    return cell.cause == "drop" or (cell.status == "inconclusive" and is_change(cell.delta or 0))


def _with_reserve(judged: Judged, checks: Iterable[CellCheck] = CELL_CHECKS) -> Judged:
    if judged.wanted or judged.cell.cause not in _OPEN or not reserve.is_in_play(judged.facts):
        return judged
    return _judged(reserve.drawn_on(judged.facts), checks)._replace(needs_reserve=True)


def _with_power(judged: Judged) -> Cell:
    cell = reserve.with_cases_to_settle(judged.facts, judged.facts.with_power(judged.cell))
    return _named(judged, cell)


def _named(judged: Judged, cell: Cell) -> Cell:
    return judged.field.named(cell) if judged.field else cell


def _to_label(judged: Sequence[Judged]) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for each in (each for each in judged if each.facts.to_label):
        found.setdefault(each.cell.dimension, {}).update(dict.fromkeys(each.facts.to_label))
    return {dimension: list(cases) for dimension, cases in found.items()}


def _compared(evidence: Evidence, churn: Mapping[str, Allowance]) -> list[Judged]:
    checks = [each for each in CELL_CHECKS if each.in_any_comparison]
    return [_judged(each, checks) for each in cell_facts(evidence, churn)]


def _judged_in(evidence: Evidence, layer: Layer) -> tuple[list[Judged], bool]:
    """Also whether smoke failed."""
    if layer != "smoke":
        return examine(evidence), False
    totals = examine(smoke.narrowed(evidence))
    if not smoke.has_failed(evidence, [each.cell for each in totals]):
        return totals, False
    # It has failed already, and the slices show where.
    return [*totals, *(each for each in examine(evidence) if each.cell.slice != ALL)], True


def _creeps(judged: Judged) -> bool:
    """A fall that is not proven holds only where a redraw is still due."""
    cell = judged.cell
    if cell.cause == "unproven":
        return bool(judged.wanted) and is_suspect(cell)
    return cell.cause in ("drop", "rise", "rank", "churn") and cell.status != "ok"


def _all_found(outcome: Outcome) -> set[tuple[object, ...]]:
    """What stops it, without the figures, which differ between any two decisions."""
    found: set[tuple[object, ...]] = set()
    for check, subjects in outcome.stops:
        for each in subjects:
            match each:
                case Replay(cells=gaps):
                    stopping = (g for g in gaps if g.status in ("regressed", "inconclusive"))
                    found |= {(g.status, g.slice, g.dimension, g.cause) for g in stopping}
                case Cell():
                    cause = None if check.code == "creep" else each.cause
                    found.add((check.code, each.slice, each.dimension, cause))
                case SpotCheck():
                    found.add((check.code, each.dimension))
                case ProtectedCase():
                    found.add((each.case, each.dimension, each.state))
                case _:
                    found.add((check.code, getattr(each, "slice", each)))
    return found
