"""What the rule makes of a layer's evidence."""

from dataclasses import dataclass

from slicewatch.gate import rule, smoke
from slicewatch.gate.evidence import Evidence
from slicewatch.gate.release import Cell, Layer
from slicewatch.gate.replay.results import Replay
from slicewatch.gate.verdict import Verdict, gravest
from slicewatch.suites.case import ALL


@dataclass(frozen=True)
class Outcome:
    cells: list[Cell]
    failing_new: list[str]
    failed_smoke: bool = False
    replay: Replay | None = None

    @property
    def offline_verdict(self) -> Verdict:
        return rule.verdict_on(self.cells, self.failing_new)

    @property
    def verdict(self) -> Verdict:
        return gravest(self.offline_verdict, self.replay.verdict if self.replay else "pass")


def outcome_of(evidence: Evidence, layer: Layer, replay: Replay | None = None) -> Outcome:
    failing_new = rule.failing_new_cases(evidence)
    if layer != "smoke":
        return Outcome(rule.judge_cells(evidence), failing_new, replay=replay)
    totals = rule.judge_cells(smoke.narrowed(evidence))
    if not smoke.has_failed(evidence, totals):
        return Outcome(totals, failing_new)
    # It has failed already, and the slices show where.
    slices = [cell for cell in rule.judge_cells(evidence) if cell.slice != ALL]
    return Outcome([*totals, *slices], failing_new, failed_smoke=True)
