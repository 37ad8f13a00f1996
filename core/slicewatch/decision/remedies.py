"""For every hold, what ends it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from slicewatch.decision.gaps import FEWEST_TRACES
from slicewatch.decision.outcome import Outcome
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.finding import Action, Finding, do
from slicewatch.model.judge_notice import JudgeNotice
from slicewatch.model.release import Cell
from slicewatch.model.replay import Replay
from slicewatch.model.run import Run

#: The causes that are errors or unscored samples.
GAPS = {"missing", "wall_at_risk", "unanswered", "uncompared"}
_PINS = ("pin", "pin_again", "pin_deeper", "mend_baseline")


@dataclass(frozen=True)
class Circumstances:
    baseline: Run
    candidate: Run
    doubted: Sequence[JudgeNotice]
    #: The cap that kept a redraw from being made, if one did.
    cap: str | None
    #: The suite and the baseline as the user names them. The pinned one takes no name.
    named: tuple[str, str | None]
    baseline_is_a_file: bool
    baseline_is_the_anchor: bool

    def pin(self, code: str, run: Run, /, **values: Any) -> Action:
        return do(code, suite=self.named[0], target=run.target, **values)


def remedies(outcome: Outcome, facts: Circumstances) -> Iterator[Finding]:
    if outcome.is_held_by_edits:
        yield _hold("edits_open", do("accept_edits", suite=facts.named[0], baseline=facts.named[1]))
        if facts.cap:
            yield _hold("cap_kept_cases_out", do("raise_cap"), cap=facts.cap)
        elif outcome.unedited and outcome.unedited.is_incomplete:
            yield _hold("unknown_without_edits", facts.pin("gate_target", facts.candidate))
    if outcome.offline_verdict == "hold":
        yield from (found := list(_offline(outcome, facts)))
        if facts.baseline_is_a_file and any(f.action and f.action.code in _PINS for f in found):
            yield _hold("file_is_stale", do("export_again", suite=facts.named[0]))
    if outcome.replay:
        yield from _of_replay(outcome.replay, facts.candidate.suite)


def causes_of(outcome: Outcome) -> set[str]:
    of_cells = {str(cell.cause) for cell in outcome.cells if cell.status == "inconclusive"}
    unproven = {"unproven" for cell in outcome.creep if cell.cause == "unproven"}
    return of_cells | unproven | {each.state for each in outcome.protected}


def _offline(outcome: Outcome, facts: Circumstances) -> Iterator[Finding]:
    baseline, candidate = facts.baseline, facts.candidate
    open_cells = [cell for cell in outcome.cells if cell.status == "inconclusive"]
    causes = causes_of(outcome)
    if "untrusted" in causes:
        yield from (_on_judge(notice, facts) for notice in facts.doubted)
    if causes & {*GAPS, "lost"}:
        yield from _on_missing(facts, may_lack_context=bool(causes & {"lost", "unanswered"}))
    if causes & {"unproven", "unconfirmed"} and not outcome.failed_smoke:
        yield _on_unproven(facts)
    if blind := list(dict.fromkeys(cell.dimension for cell in open_cells if cell.cause == "blind")):
        mend = facts.pin("mend_baseline", baseline, run=baseline.run, outcome="failed")
        yield _hold("baseline_passes_nothing", mend, dimensions=blind)
    for name in dict.fromkeys(c.dimension for c in open_cells if c.cause == "unmeasured"):
        yield _on_unmeasured(name, open_cells, facts)
    if "other_user" in causes:
        yield _hold("other_user", facts.pin("pin", baseline))
    if "churn" in causes:
        yield _hold("churn_holds", do("weigh_churn"))
    if any(cell.cause != "unproven" for cell in outcome.creep):
        yield _on_creep(facts)
    if outcome.silences:
        yield _hold("empty_answers", do("mend_candidate", run=candidate.run, outcome="passed"))
    if not causes and outcome.scores_nothing:
        yield _hold("nothing_scored", None)
    elif not causes and not any(cell.cases for cell in outcome.cells):
        yield _hold("no_case_paired", facts.pin("pin", baseline))


def _on_unmeasured(dimension: str, cells: Sequence[Cell], facts: Circumstances) -> Finding:
    usages = [c.candidate_usage for c in cells if c.dimension == dimension]
    is_known = all(each and (dimension != "cost" or each.cost is not None) for each in usages)
    run = facts.baseline if is_known else facts.candidate
    setting = DIMENSIONS[dimension].rise_setting
    return _hold(f"no_{dimension}", do("unset_limit", setting=setting), target=run.target)


def _on_creep(facts: Circumstances) -> Finding:
    if facts.baseline_is_the_anchor:
        return _hold("total_under_max_drop", do("raise_total_drop"))
    return _hold("crept", facts.pin("pin_again", facts.baseline, run=facts.baseline.run))


def _on_missing(facts: Circumstances, *, may_lack_context: bool) -> list[Finding]:
    found, candidate = [], facts.candidate
    for run, action in ((candidate, "mend_candidate"), (facts.baseline, "mend_baseline")):
        if run.errors or run.unscored:
            mend = facts.pin(
                action, run, run=run.run, outcome="error" if run.errors else "unscored"
            )
            counts = {"errors": run.errors, "unscored": run.unscored, "mostly": run.commonest_error}
            found.append(_hold("samples_missing", mend, target=run.target, **counts))
    if may_lack_context and not (candidate.errors or candidate.unscored):
        found.append(_hold("no_context", facts.pin("pin", candidate), target=candidate.target))
    return found or [_hold("scores_missing", facts.pin("pin", facts.baseline))]


def _on_judge(notice: JudgeNotice, facts: Circumstances) -> Finding:
    step = {"retired": "rewrite_judge", "uncalibrated": "label_and_calibrate"}
    which = {"judge": notice.judge, "dimension": notice.dimension}
    action = do(
        step.get(notice.state, "calibrate"),
        audit_set=notice.audit_set or "NAME",
        suite=facts.candidate.suite,
        run=facts.candidate.run,
        baseline=facts.baseline.run,
        **which,
    )
    return _hold("judge_not_trusted", action, state=notice.state, **which)


def _on_unproven(facts: Circumstances) -> Finding:
    if facts.cap:
        return _hold("unproven_by_cap", do("raise_cap"), cap=facts.cap)
    if "recorded" in (facts.baseline.provider, facts.candidate.provider):
        return _hold("unproven_recorded", None)
    if facts.baseline.repeats == 1:
        return _hold("unproven_shallow", facts.pin("pin_deeper", facts.baseline))
    return _hold("unproven_finished", facts.pin("gate_target", facts.candidate))


def _of_replay(replay: Replay, suite: str) -> Iterator[Finding]:
    if any(gap.cause == "missing" for gap in replay.cells):
        yield _hold("traces_missing", do("mend_candidate", run=replay.run, outcome="error"))
    if replay.backfill:
        add = do("add_cases_from_traces", suite=suite)
        yield _hold("backfill_due", add, slices=list(replay.backfill))
    if all(gap.status == "too_few" for gap in replay.cells):
        sizes = {"fewest": FEWEST_TRACES, "days": replay.window_days, "traces": replay.n_traces}
        yield _hold("too_few_traces", do("import_traces", suite=suite), **sizes)


def _hold(code: str, action: Action | None, /, **values: Any) -> Finding:
    return Finding(code, values, "hold", action)
