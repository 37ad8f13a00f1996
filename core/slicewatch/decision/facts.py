"""All that is known of a cell before it has a status: its values, its proofs and its bound."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from slicewatch.decision import guards, redraws
from slicewatch.decision.cells import (
    design_of,
    has_gained,
    has_limit,
    has_test,
    is_suspect,
    measured_cells,
    noise_of,
    with_power,
)
from slicewatch.decision.churn import Allowance
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.precision import Answered, answered_classes
from slicewatch.decision.proofs import Proof, is_proven, proofs_of, tails_at
from slicewatch.decision.redraws import Depths, Schedule
from slicewatch.decision.tally import (
    ROUNDING,
    SIGNIFICANCE,
)
from slicewatch.model.case import ALL
from slicewatch.model.gate_settings import OnChurn
from slicewatch.model.release import Cell
from slicewatch.stats.churn import Churn
from slicewatch.stats.loss import Loss

_ALLOWING = ("allow", "settle")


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
    #: None for what is measured, and under `rule: threshold`.
    loss: Loss | None = None
    #: Its dimension moved further than a rerun would move it.
    has_changed: bool = False
    #: It would be unsettled if its missing answers had failed.
    could_be_unsettled: bool = False
    #: The cells that share its level.
    family: int = 1
    #: The reserve cases that its next look needs drawn, and those that it needs labelled.
    to_draw: Sequence[str] = ()
    to_label: Sequence[str] = ()
    #: The redraw that the cell asks for, once it has its status.
    redraw: Callable[[Cell], Depths] = lambda _: {}
    #: Adds what the cell could have shown, which only a release needs.
    with_power: Callable[[Cell], Cell] = lambda cell: cell

    @property
    def could_be_large(self) -> bool:
        """It fell past its limit, and a loss that no pass may leave unseen is not ruled out."""
        cell = self.cell
        if self.evidence.settings.on_churn(cell.slice) == "allow" or not is_suspect(cell):
            return False
        return bool(self.loss and self.loss.bound > (cell.max_unseen_drop or 0) + ROUNDING)

    @property
    def is_unsettled(self) -> bool:
        is_of_many = self.loss is not None and not self.loss.is_of_few_cases
        return self.could_be_unsettled or (self.could_be_large and is_of_many)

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
    classes, limited = answered_classes(evidence), list(filter(has_limit, cells))
    # Scores share a level among themselves, so that no limit on cost makes a fall harder to prove.
    scores, measured = ([c for c in limited if (c.max_drop is None) == m] for m in (False, True))
    family = (len(scores) + len(classes)) * evidence.alike
    proofs = proofs_of(schedule, scores, churn, family)
    for is_usual in (False, True):
        alike = [cell for cell in measured if cell.has_usual_limit == is_usual]
        proofs |= proofs_of(schedule, list(filter(has_test, alike)), {}, len(alike))
    trials = (
        _Trial(schedule, cell, proofs.get(id(cell), Proof()), churn.get(cell.dimension), family)
        for cell in cells
    )
    of_classes = churn.get(evidence.label_dimension or "")
    return [
        *(each.facts() for each in trials),
        *(_facts_of_class(schedule, each, of_classes, family) for each in classes),
    ]


@dataclass(frozen=True)
class _Trial:
    """A cell with its proofs, from which its facts follow."""

    schedule: Schedule
    cell: Cell
    proof: Proof
    allowance: Allowance | None
    cells_tested: int

    def facts(self) -> Facts:
        evidence, proof, suspect = self.schedule.evidence, self.proof, is_suspect(self.cell)
        deciding, loss = proof.rerun if self._on_churn == "block" else proof.overall, self._loss()
        cell = replace(
            self.cell,
            loss_bound=loss.bound if loss else None,
            p_value=deciding.worse if deciding else None,
            rerun_p_value=proof.rerun.worse if proof.rerun else None,
            churn=proof.churn.variance,
            within_churn=suspect and self._is_within_churn,
        )
        # Churn is measured before any block that it could prevent.
        for_churn = self._draw_for_churn if suspect and is_proven(proof.rerun) else {}
        proven = suspect and is_proven(deciding)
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
            allows_churn=self._on_churn in _ALLOWING,
            loss=loss,
            has_changed=bool(self.allowance and self.allowance.has_changed),
            family=self.cells_tested,
            redraw=partial(self.schedule.redraw, in_play=in_play, for_churn=for_churn),
            with_power=self._with_power,
        )

    def _loss(self) -> Loss | None:
        evidence, cell, allowance = self.schedule.evidence, self.cell, self.allowance
        if cell.max_drop is None or cell.delta is None or evidence.settings.rule != "test":
            return None
        pairs = list(evidence.now.pairs(cell.dimension, evidence.slices[cell.slice]).values())
        churn = allowance.as_far_as_known(cell) if allowance else Churn()
        if allowance and allowance.includes_noise:
            variance = churn.variance or fmean((now.mean - then.mean) ** 2 for then, now in pairs)
        else:
            variance = churn.variance + noise_of(pairs)
        return Loss(-cell.delta, cell.cases, variance, churn.step)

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
        if not proof.churn or is_proven(proof.overall):
            return False
        return is_proven(proof.rerun) or (self._is_last_word and not is_proven(proof.flips))

    def _is_in_play(self, cell: Cell, *, proven: bool) -> bool:
        evidence = self.schedule.evidence
        if cell.has_usual_limit and (cell.slice != ALL or not evidence.tested):
            # Some slice always has a slow answer, so there only a proof counts.
            return cell.slice == ALL and is_suspect(cell) and not proven
        if not (evidence.tested and has_test(cell)):
            return False
        is_allowed_for = cell.within_churn and self._on_churn != "block"
        if self._is_last_word and is_suspect(cell) and not proven:
            return not is_allowed_for and not redraws.had_every_chance(evidence, cell)
        return self.schedule.is_in_play(
            replace(cell, within_churn=is_allowed_for),
            proven=proven,
            hopeless=self._is_hopeless(with_churn=is_allowed_for or self._on_churn in _ALLOWING),
        )

    def _is_hopeless(self, *, with_churn: bool) -> bool:
        evidence = self.schedule.evidence
        if redraws.least_drawn(evidence, self.cell) < redraws.SETTLING_DEPTH:
            return False
        churn = self.proof.churn if with_churn and not self._draw_for_churn else Churn()
        return tails_at(evidence, evidence.now, self.cell, churn).worse > redraws.HOPELESS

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
    cell = answered.cell(evidence.settings)
    if not cell.cases:
        return Facts(evidence, cell)
    on_churn, can_redraw = evidence.settings.on_churn(cell.slice), any(evidence.redrawable)
    churn = allowance.overall.variance if allowance else 0.0
    alone = answered.rerun_test() if evidence.tested else None
    rerun = alone and alone.times(cells_tested * (len(schedule.depths) + 1 if can_redraw else 1))
    swapped = answered.swap_test().times(cells_tested) if churn and on_churn != "block" else None
    deciding = [each for each in (rerun, swapped) if each]
    proven = is_suspect(cell) and all(map(is_proven, deciding))
    in_doubt = is_suspect(cell) and not proven
    within_churn = in_doubt and not is_proven(swapped) and (is_proven(rerun) or not can_redraw)
    loss = answered.loss(cell.delta or 0) if evidence.settings.rule == "test" else None
    has_changed = bool(allowance and allowance.has_changed)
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
            loss_bound=loss.bound if loss else None,
        ),
        has_proven_loss=proven,
        has_proven_gain=has_gained(cell) and all(e.better <= SIGNIFICANCE for e in deciding),
        awaits_proof=in_doubt and not within_churn and (bool(wanted) or not can_redraw),
        allows_churn=on_churn in _ALLOWING,
        # Its variance is mostly rerun noise, which would hold an unchanged classifier.
        loss=loss if has_changed else None,
        has_changed=has_changed,
        family=cells_tested,
        redraw=lambda _: wanted,
    )
