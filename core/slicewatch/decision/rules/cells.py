"""Rule 2: each cell's status, and the redraw that it asks for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from slicewatch.decision.evidence import Evidence
from slicewatch.decision.levels import ROUNDING
from slicewatch.decision.measures import design_of, with_power
from slicewatch.decision.precision import answered_classes
from slicewatch.decision.rules import classes, v1
from slicewatch.decision.rules.churn import Allowance
from slicewatch.decision.rules.proof import Proof, is_proven, proofs_of, test_with
from slicewatch.decision.rules.schedules import HOPELESS, SETTLING_DEPTH, Schedule, schedule_of
from slicewatch.model.gate_settings import OnChurn
from slicewatch.model.release import Cell
from slicewatch.stats.churn import Churn


@dataclass(frozen=True)
class Judged:
    cell: Cell
    #: The depth to which cases should be drawn next. Empty if the cell is settled.
    wanted: Mapping[str, int]
    #: Adds what the cell could have shown, which only a release needs.
    with_power: Callable[[Cell], Cell] = lambda cell: cell


def judge(evidence: Evidence, allowances: Mapping[str, Allowance]) -> list[Judged]:
    schedule, cells = schedule_of(evidence), v1.measured_cells(evidence)
    tested = [cell for cell in cells if v1.has_test(cell)]
    answered = answered_classes(evidence)
    family = len(tested) + len(answered)
    proofs = dict(
        zip(map(id, tested), proofs_of(schedule, tested, allowances, family), strict=True)
    )
    trials = (
        _Trial(
            schedule, cell, proofs.get(id(cell), Proof()), allowances.get(cell.dimension), family
        )
        for cell in cells
    )
    of_classes = allowances.get(evidence.label_dimension or "")
    return [
        *(each.judged() for each in trials),
        *(Judged(*classes.judge(schedule, each, of_classes, family)) for each in answered),
    ]


@dataclass(frozen=True)
class _Trial:
    schedule: Schedule
    cell: Cell
    proof: Proof
    allowance: Allowance | None
    cells_tested: int

    def judged(self) -> Judged:
        evidence, proof, on_churn = self.schedule.evidence, self.proof, self._on_churn
        deciding = proof.rerun if on_churn == "block" else proof.overall
        cell = replace(
            self.cell,
            p_value=deciding.worse if deciding else None,
            rerun_p_value=proof.rerun.worse if proof.rerun else None,
            churn=proof.churn.variance,
            within_churn=self._is_within_churn,
        )
        # Churn is measured before any block that it could prevent.
        wanted = self._draw_for_churn if self._is_suspect and is_proven(proof.rerun) else {}
        in_play = self._is_in_play(cell, proven=self._is_suspect and is_proven(deciding))
        has_fallen = self._is_suspect or (cell.delta or 0) < -ROUNDING
        awaits = bool(wanted) or (in_play and has_fallen)
        status, cause = v1.status_of(evidence, cell, deciding, awaits_proof=awaits)
        if cause == "underpowered" and cell.within_churn:
            status, cause = "ok" if on_churn == "allow" else "inconclusive", "churn"
        cell = replace(cell, status=status, cause=cause)
        own = self.schedule.redraw(cell, in_play=in_play)
        if wanted and cause in ("drop", "unproven"):
            # Its own redraws come first only while they are cheaper, and may clear it.
            own = own if own and max(own.values()) <= SETTLING_DEPTH else wanted
        return Judged(cell, own, self._with_power)

    @property
    def _on_churn(self) -> OnChurn:
        return (
            self.schedule.evidence.settings.on_churn(self.cell.slice) if self.allowance else "block"
        )

    @property
    def _is_suspect(self) -> bool:
        return v1.moved_past_its_limit(self.cell)[0]

    @property
    def _draw_for_churn(self) -> dict[str, int]:
        return self.allowance.wanted if self.allowance and self._on_churn != "block" else {}

    @property
    def _is_last_word(self) -> bool:
        """Whether no redraw could tell churn from noise any better."""
        is_mixed = self.allowance is not None and self.allowance.includes_noise
        return is_mixed or not any(self.schedule.evidence.redrawable)

    @property
    def _is_within_churn(self) -> bool:
        proof = self.proof
        if not (self._is_suspect and proof.churn) or is_proven(proof.overall):
            return False
        return is_proven(proof.rerun) or (self._is_last_word and not is_proven(proof.flips))

    def _is_in_play(self, cell: Cell, *, proven: bool) -> bool:
        evidence = self.schedule.evidence
        if not (evidence.tested and v1.has_test(cell)):
            return False
        is_allowed_for = cell.within_churn and self._on_churn != "block"
        if self._is_last_word and self._is_suspect and not proven:
            return not is_allowed_for and not v1.had_every_chance(evidence, cell)
        return self.schedule.is_in_play(
            replace(cell, within_churn=is_allowed_for),
            proven=proven,
            hopeless=self._is_hopeless(with_churn=is_allowed_for or self._on_churn == "allow"),
        )

    def _is_hopeless(self, *, with_churn: bool) -> bool:
        evidence = self.schedule.evidence
        if v1.least_drawn(evidence, self.cell) < SETTLING_DEPTH:
            return False
        churn = self.proof.churn if with_churn and not self._draw_for_churn else Churn()
        return test_with(churn, evidence, evidence.now, self.cell).worse > HOPELESS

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
        if cell.cause in ("underpowered", "churn"):
            cases = design.cases_to_prove(cell.max_drop or -(cell.delta or 0))
            cell = replace(cell, cases_to_tell=cases and max(cases, cell.cases + 1))
        return with_power(cell, design, cell.baseline or 0)
