"""All that is known of a cell before it has a status: its values, its proofs and its worst case."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from slicewatch.decision import guards, redraws
from slicewatch.decision.cells import (
    design_of,
    has_gained,
    has_test,
    is_suspect,
    measured_cells,
    with_power,
)
from slicewatch.decision.churn import Allowance
from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.precision import Answered, answered_classes
from slicewatch.decision.redraws import Depths, Schedule
from slicewatch.decision.tally import (
    ROUNDING,
    SIGNIFICANCE,
    CaseTally,
    Tallies,
    cell_value,
    even_values,
)
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, PRECISION, in_order
from slicewatch.model.gate_settings import OnChurn
from slicewatch.model.release import Cell
from slicewatch.stats.churn import Churn
from slicewatch.stats.permutation import Tails, dearer_test, slower_test, within_case_test

_ENDLESS = 1e12
#: The causes for which a cell would stop the release, had its missing answers failed.
_FALLS = ("drop", "rise", "unproven", "churn")


@dataclass(frozen=True)
class Facts:
    """What the rule's checks ask about one cell."""

    evidence: Evidence
    #: With its values and p-values.
    cell: Cell
    is_untrusted: bool = False
    #: It moved past its limit, and chance does not explain that.
    has_proven_loss: bool = False
    has_proven_gain: bool = False
    #: It fell, and more repeats could still prove or clear that.
    awaits_proof: bool = False
    allows_churn: bool = True
    #: It would stop the release if its missing answers had failed.
    could_hide_a_loss: bool = False
    #: The baseline has nothing to lose in its whole dimension.
    is_blind: bool = False
    #: The redraw that the cell asks for, once it has its status.
    redraw: Callable[[Cell], Depths] = lambda _: {}
    #: Adds what the cell could have shown, which only a release needs.
    with_power: Callable[[Cell], Cell] = lambda cell: cell

    @property
    def old_cases_breach_its_wall(self) -> bool:
        """The paired cases must keep a wall by themselves, or easy new ones could mend a breach."""
        cell, look = self.cell, self.evidence.now
        if not (cell.cases and guards.breaches(cell.dimension, cell.candidate, cell.wall)):
            return False
        before, after = look.baseline[cell.dimension], look.candidate[cell.dimension]
        return any(c in after and c not in before for c in self.evidence.slices[cell.slice])


def cell_facts(evidence: Evidence, churn: Mapping[str, Allowance]) -> list[Facts]:
    """Of each slice in each dimension, and then of each class's precision."""
    schedule, cells = redraws.schedule_of(evidence), measured_cells(evidence)
    tested, classes = [cell for cell in cells if has_test(cell)], answered_classes(evidence)
    family = len(tested) + len(classes)
    proofs = dict(zip(map(id, tested), _proofs(schedule, tested, churn, family), strict=True))
    trials = (
        _Trial(schedule, cell, proofs.get(id(cell), _Proof()), churn.get(cell.dimension), family)
        for cell in cells
    )
    of_classes = churn.get(evidence.label_dimension or "")
    return [
        *(each.facts() for each in trials),
        *(_facts_of_class(schedule, each, of_classes, family) for each in classes),
    ]


@dataclass(frozen=True)
class _Proof:
    """Adjusted p-values. Where there is none, no test is made, and a fall is taken as it is."""

    rerun: Tails | None = None
    #: Against rerun noise and churn together, and against churn alone.
    overall: Tails | None = None
    flips: Tails | None = None
    churn: Churn = Churn()  # noqa: RUF009 - frozen


def _is_proven(tails: Tails | None) -> bool:
    return tails is None or tails.worse <= SIGNIFICANCE


def _proofs(
    schedule: Schedule, cells: Sequence[Cell], allowances: Mapping[str, Allowance], family: int
) -> list[_Proof]:
    """`cells` are all that have a test here. `family` also counts those of precision."""

    def adjusted(churn_of: Callable[[Cell], Churn]) -> Sequence[Tails | None]:
        if not schedule.evidence.tested:
            return [None] * len(cells)
        found = schedule.adjusted(cells, lambda look, c: _test(evidence, look, c, churn_of(c)))
        return [each.times(family / len(cells)) for each in found]

    evidence = schedule.evidence
    rerun = adjusted(lambda _: Churn())
    churns = {
        id(cell): _churn_so_far(cell, tails, allowances.get(cell.dimension))
        for cell, tails in zip(cells, rerun, strict=True)
    }
    with_churn = adjusted(lambda cell: churns[id(cell)]) if any(churns.values()) else rerun
    found = []
    for cell, plain, both in zip(cells, rerun, with_churn, strict=True):
        if (flips := churns[id(cell)].flips(cell.cases)) is None:
            found.append(_Proof(plain, plain))
            continue
        alone = flips.tails((cell.delta or 0) * cell.cases).times(family)
        overall = alone if allowances[cell.dimension].includes_noise else both or alone
        if plain:
            overall = Tails(max(plain.worse, overall.worse), max(plain.better, overall.better))
        found.append(_Proof(plain, overall, alone, churns[id(cell)]))
    return found


def _test(evidence: Evidence, look: Look, cell: Cell, churn: Churn) -> Tails:
    """One cell's p-values at one look, before they are adjusted for the number of tests."""
    pairs = look.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    if not pairs:
        return redraws.NO_EVIDENCE
    values = [(then.values, now.values) for then, now in pairs]
    if DIMENSIONS[cell.dimension].needs_limit:
        return dearer_test(values)
    if cell.dimension in MEASURED_DIMENSIONS:
        before, after = (even_values(pair[side] for pair in pairs) for side in (0, 1))
        return slower_test(list(zip(before, after, strict=True)))
    return within_case_test(values, churn.flips(len(pairs)))


def _churn_so_far(cell: Cell, rerun: Tails | None, allowance: Allowance | None) -> Churn:
    """Until it can be measured it counts as 0, except that a guess at it can put off a block."""
    if allowance is None:
        return Churn()
    would_block = _is_proven(rerun) and is_suspect(cell)
    return allowance.of(cell) if would_block or not allowance.wanted else Churn()


@dataclass(frozen=True)
class _Trial:
    """A cell with its proofs, from which its facts follow."""

    schedule: Schedule
    cell: Cell
    proof: _Proof
    allowance: Allowance | None
    cells_tested: int

    def facts(self) -> Facts:
        evidence, proof, suspect = self.schedule.evidence, self.proof, is_suspect(self.cell)
        deciding = proof.rerun if self._on_churn == "block" else proof.overall
        cell = replace(
            self.cell,
            p_value=deciding.worse if deciding else None,
            rerun_p_value=proof.rerun.worse if proof.rerun else None,
            churn=proof.churn.variance,
            within_churn=suspect and self._is_within_churn,
        )
        # Churn is measured before any block that it could prevent.
        for_churn = self._draw_for_churn if suspect and _is_proven(proof.rerun) else {}
        proven = suspect and _is_proven(deciding)
        in_play = self._is_in_play(cell, proven=proven)
        has_fallen = suspect or (cell.delta or 0) < -ROUNDING
        doubted = evidence.untrusted.get(cell.dimension, frozenset())
        return Facts(
            evidence,
            cell,
            is_untrusted=not doubted.isdisjoint(evidence.slices[cell.slice]),
            has_proven_loss=proven,
            has_proven_gain=has_gained(cell) and (not deciding or deciding.better <= SIGNIFICANCE),
            awaits_proof=bool(for_churn) or (in_play and has_fallen),
            allows_churn=self._on_churn == "allow",
            redraw=partial(self.schedule.redraw, in_play=in_play, for_churn=for_churn),
            with_power=self._with_power,
        )

    @property
    def _on_churn(self) -> OnChurn:
        settings = self.schedule.evidence.settings
        return settings.on_churn(self.cell.slice) if self.allowance else "block"

    @property
    def _draw_for_churn(self) -> Depths:
        return self.allowance.wanted if self.allowance and self._on_churn != "block" else {}

    @property
    def _is_last_word(self) -> bool:
        """Whether no redraw could tell churn from noise any better."""
        is_mixed = self.allowance is not None and self.allowance.includes_noise
        return is_mixed or not any(self.schedule.evidence.redrawable)

    @property
    def _is_within_churn(self) -> bool:
        proof = self.proof
        if not proof.churn or _is_proven(proof.overall):
            return False
        return _is_proven(proof.rerun) or (self._is_last_word and not _is_proven(proof.flips))

    def _is_in_play(self, cell: Cell, *, proven: bool) -> bool:
        evidence = self.schedule.evidence
        if not (evidence.tested and has_test(cell)):
            return False
        is_allowed_for = cell.within_churn and self._on_churn != "block"
        if self._is_last_word and is_suspect(cell) and not proven:
            return not is_allowed_for and not redraws.had_every_chance(evidence, cell)
        return self.schedule.is_in_play(
            replace(cell, within_churn=is_allowed_for),
            proven=proven,
            hopeless=self._is_hopeless(with_churn=is_allowed_for or self._on_churn == "allow"),
        )

    def _is_hopeless(self, *, with_churn: bool) -> bool:
        evidence = self.schedule.evidence
        if redraws.least_drawn(evidence, self.cell) < redraws.SETTLING_DEPTH:
            return False
        churn = self.proof.churn if with_churn and not self._draw_for_churn else Churn()
        return _test(evidence, evidence.now, self.cell, churn).worse > redraws.HOPELESS

    def _with_power(self, cell: Cell) -> Cell:
        if cell.max_drop is None or not cell.cases:
            return cell
        schedule, evidence = self.schedule, self.schedule.evidence
        churn = 0.0 if self._on_churn == "block" else cell.churn
        level = schedule.level(self.cells_tested) if evidence.tested or churn else None
        design = replace(design_of(evidence, cell, level, schedule.depths[-1]), churn=churn)
        if schedule.keeps_near_misses:
            design = replace(design, first=design.final)
        if churn and self.allowance and self.allowance.includes_noise:
            design = replace(design, noise=0.0)
        return with_power(cell, design)


def _facts_of_class(
    schedule: Schedule, answered: Answered, allowance: Allowance | None, cells_tested: int
) -> Facts:
    """A precision is proven to have moved if it is so against reruns, and against a swap."""
    evidence = schedule.evidence
    cell = answered.cell(evidence.settings.allowed_drop(answered.slice, PRECISION))
    if not cell.cases:
        return Facts(evidence, cell)
    on_churn, can_redraw = evidence.settings.on_churn(cell.slice), any(evidence.redrawable)
    churn = allowance.overall.variance if allowance else 0.0
    alone = answered.rerun_test() if evidence.tested else None
    rerun = alone and alone.times(cells_tested * (len(schedule.depths) + 1 if can_redraw else 1))
    swapped = answered.swap_test().times(cells_tested) if churn and on_churn != "block" else None
    deciding = [each for each in (rerun, swapped) if each]
    proven = is_suspect(cell) and all(map(_is_proven, deciding))
    in_doubt = is_suspect(cell) and not proven
    within_churn = in_doubt and not _is_proven(swapped) and (_is_proven(rerun) or not can_redraw)
    wanted: Depths = {}
    if within_churn:  # churn that is only a guess so far may turn out to be noise
        wanted = allowance.wanted if allowance else {}
    # Chance alone gives about one cell of a gate such a p-value, so a weaker one is no lead.
    elif in_doubt and alone and alone.worse * cells_tested <= 0.5:
        wanted = schedule.redraw_of_classes()
    return Facts(
        evidence,
        replace(
            cell,
            p_value=max((each.worse for each in deciding), default=None),
            rerun_p_value=rerun.worse if rerun else None,
            churn=churn,
            within_churn=within_churn,
        ),
        has_proven_loss=proven,
        has_proven_gain=has_gained(cell) and all(e.better <= SIGNIFICANCE for e in deciding),
        awaits_proof=in_doubt and not within_churn and (bool(wanted) or not can_redraw),
        allows_churn=on_churn == "allow",
        redraw=lambda _: wanted,
    )


def worst_case(evidence: Evidence) -> Evidence | None:
    """With a failure for each answer that the candidate lacks. None if it lacks none."""
    now = _filled(evidence.now)
    if now is evidence.now:
        return None
    first = now if evidence.first is evidence.now else _filled(evidence.first)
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
        would_stop = at_worst.cause in _FALLS and at_worst.status != "ok"
        # No redraw has shown that the loss of whole cases is noise, so that needs no proof.
        lost_too_many = cell.lost != 0 and at_worst.max_drop is not None and is_suspect(at_worst)
        redraw = partial(redraws.with_lost_answers, worst, own.redraw)
        found.append(
            replace(own, cell=cell, could_hide_a_loss=would_stop or lost_too_many, redraw=redraw)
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
