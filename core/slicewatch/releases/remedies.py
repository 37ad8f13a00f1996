"""What ends each kind of hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from slicewatch.decision.gaps import FEWEST_TRACES
from slicewatch.decision.ranking import worst_first
from slicewatch.decision.rule import Outcome
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.errors import Action, Finding, remedy
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.release import Cell
from slicewatch.model.replay import Replay
from slicewatch.model.run import FROM_A_SERVER, Run
from slicewatch.releases.stops import GAPS

_PINS = ("pin", "pin_again", "pin_old_version", "pin_deeper", "mend_baseline")


@dataclass(frozen=True, kw_only=True)
class GateContext:
    """What a remedy must know of the gate, to name the command that ends its hold."""

    baseline: Run
    candidate: Run
    doubted: Sequence[JudgeNotice]
    #: The cap that kept a redraw from being made, if one did.
    cap: str | None
    #: The suite and the baseline as the user names them. The pinned one takes no name.
    named: tuple[str, str | None]
    baseline_is_a_file: bool
    baseline_is_the_anchor: bool
    #: Whether the suite lists any case in reserve.
    has_reserve: bool
    #: The baseline's and the candidate's, if the reserve was opened.
    reserve_runs: Sequence[Run]
    #: What the gate took into it, beside the suite's own.
    taken: str | None
    #: True if `mode: warn` is an edit that nobody has accepted.
    warns_unaccepted: bool

    def pin(self, code: str, run: Run, /, **values: Any) -> Action:
        return remedy(code, suite=self.named[0], target=run.target, **values)


def remedies(outcome: Outcome, gate: GateContext) -> Iterator[Finding]:
    accept = remedy("accept_edits", suite=gate.named[0], baseline=gate.named[1])
    export = remedy("export_again", suite=gate.named[0])
    if FROM_A_SERVER in str(gate.named[1]):
        accept = export = remedy("on_the_server")
    if gate.warns_unaccepted and outcome.verdict != "pass" and not outcome.hidden_by_edits:
        yield _hold("warn_mode_open", accept)
    for unedited in outcome.hidden_by_edits:
        yield _hold("edits_open", accept)
        if gate.cap:
            yield _hold("cap_kept_cases_out", remedy("raise_cap"), cap=gate.cap)
        elif unedited.is_incomplete:
            yield _hold("unknown_without_edits", gate.pin("gate_target", gate.candidate))
    if outcome.offline_verdict == "hold":
        yield from (found := list(_offline_remedies(outcome, gate)))
        if gate.baseline_is_a_file and any(f.action and f.action.code in _PINS for f in found):
            yield _hold("file_is_stale", export)
    if outcome.replay:
        yield from _of_replay(outcome.replay, gate.candidate.suite)


def causes_of(outcome: Outcome) -> set[str]:
    """Of the cells and the protected cases that are in doubt."""
    of_cells = {str(cell.cause) for cell in outcome.cells_that_are("inconclusive")}
    unproven = {"unproven" for cell in outcome.creep if cell.cause == "unproven"}
    return of_cells | unproven | {each.state for each in outcome.protected}


def _offline_remedies(outcome: Outcome, gate: GateContext) -> Iterator[Finding]:
    baseline, candidate = gate.baseline, gate.candidate
    open_cells = outcome.cells_that_are("inconclusive")
    causes, stops = causes_of(outcome), {each.check.code for each in outcome.stops}
    if "untrusted" in causes:
        yield from (_on_judge(notice, gate) for notice in gate.doubted)
    if causes & {*GAPS, "lost"}:
        yield from _on_missing(gate, may_lack_context=bool(causes & {"lost", "unanswered"}))
    if causes & {"unproven", "unconfirmed"} and not outcome.failed_smoke:
        yield _on_unproven(gate)
    elif outcome.leaves_reserve_undrawn:
        yield _on_undrawn(gate)
    again = {"suite": gate.named[0], "run": candidate.run, "baseline": baseline.run}
    for dimension, cases in outcome.to_label.items():
        label = remedy("label_both_sides", dimension=dimension, **again)
        yield _hold("traces_to_label", label, dimension=dimension, traces=len(cases))
    if "unsettled" in causes and not (outcome.to_label or outcome.leaves_reserve_undrawn):
        yield _on_unsettled([c for c in worst_first(open_cells) if c.cause == "unsettled"], gate)
    for check in outcome.spot_checks_due:
        label = remedy("label_both_sides", dimension=check.dimension, **again)
        cases_due = check.size - len(check.labels)
        yield _hold("spot_check_due", label, dimension=check.dimension, cases=cases_due)
    if blind := list(dict.fromkeys(cell.dimension for cell in open_cells if cell.cause == "blind")):
        mend = gate.pin("mend_baseline", baseline, run=baseline.run, outcome="failed")
        yield _hold("baseline_passes_nothing", mend, dimensions=blind)
    for name in dict.fromkeys(c.dimension for c in open_cells if c.cause == "unmeasured"):
        if not _is_unmeasured_by_errors(name, gate):
            yield _on_unmeasured(name, open_cells, gate)
    if "other_user" in causes:
        yield _hold("other_user", gate.pin("pin", baseline))
    if "churn" in causes:
        yield _hold("churn_holds", remedy("weigh_churn"))
    if any(cell.cause != "unproven" for cell in outcome.creep):
        yield _on_creep(gate)
    if "empty_answers" in stops:
        yield _hold("empty_answers", remedy("mend_candidate", run=candidate.run, outcome="passed"))
    if not causes and "nothing_scored" in stops:
        yield _hold("nothing_scored", None)
    elif not causes and "no_pair" in stops:
        yield _hold("no_case_paired", gate.pin("pin", baseline))


def _on_unsettled(cells: Sequence[Cell], gate: GateContext) -> Finding:
    slices, baseline = list(dict.fromkeys(cell.cases_of for cell in cells)), gate.baseline
    is_recorded = "recorded" in (baseline.provider, gate.candidate.provider)
    is_unanswered = (gate.has_reserve or gate.taken) and not gate.reserve_runs
    if is_unanswered and gate.candidate.provider != "recorded":
        pin = gate.pin("pin_old_version", baseline)
        return _hold("reserve_not_answered", pin, target=baseline.target)
    if is_recorded:
        return _hold("too_few_cases", remedy("record_reserve"), slices=slices)
    take = remedy("take_into_reserve", suite=gate.named[0], run=gate.candidate.run)
    return _hold("too_few_cases", take, slices=slices)


def _is_unmeasured_by_errors(dimension: str, gate: GateContext) -> bool:
    """A call that failed has no cost, whatever its price."""
    sides = gate.baseline, gate.candidate
    figures = [run.cost if dimension == "cost" else run.output_tokens for run in sides]
    lacks = any(
        f is None and run.errors < run.samples for f, run in zip(figures, sides, strict=True)
    )
    return any(run.errors for run in sides) and not lacks


def _on_unmeasured(dimension: str, cells: Sequence[Cell], gate: GateContext) -> Finding:
    usages = [c.candidate_usage for c in cells if c.dimension == dimension]
    is_known = all(each and (dimension != "cost" or each.cost is not None) for each in usages)
    run = gate.baseline if is_known else gate.candidate
    setting = DIMENSIONS[dimension].rise_setting
    return _hold(f"no_{dimension}", remedy("unset_limit", setting=setting), target=run.target)


def _on_creep(gate: GateContext) -> Finding:
    if gate.baseline_is_the_anchor:
        return _hold("total_under_max_drop", remedy("raise_total_drop"))
    return _hold("crept", gate.pin("pin_again", gate.baseline, run=gate.baseline.run))


def _on_missing(gate: GateContext, *, may_lack_context: bool) -> list[Finding]:
    found, candidate = [], gate.candidate
    of_reserve = zip(gate.reserve_runs, ("mend_baseline", "mend_candidate"), strict=False)
    for run, action in (
        (candidate, "mend_candidate"),
        (gate.baseline, "mend_baseline"),
        *of_reserve,
    ):
        if run.kind == "reserve" and not (run.errors or run.passed + run.failed):
            continue  # its traces have no scorer
        if run.errors or run.unscored:
            mend = gate.pin(action, run, run=run.run, outcome="error" if run.errors else "unscored")
            counts = {"errors": run.errors, "unscored": run.unscored, "mostly": run.commonest_error}
            found.append(_hold("samples_missing", mend, target=run.target, **counts))
    if may_lack_context and not (candidate.errors or candidate.unscored):
        found.append(_hold("no_context", gate.pin("pin", candidate), target=candidate.target))
    return found or [_hold("scores_missing", gate.pin("pin", gate.baseline))]


def _on_judge(notice: JudgeNotice, gate: GateContext) -> Finding:
    step = {"retired": "rewrite_judge", "uncalibrated": "label_and_calibrate"}
    which = {"judge": notice.judge, "dimension": notice.dimension}
    action = remedy(
        step.get(notice.state, "calibrate"),
        audit_set=notice.audit_set or "NAME",
        suite=gate.candidate.suite,
        run=gate.candidate.run,
        baseline=gate.baseline.run,
        **which,
    )
    return _hold("judge_not_trusted", action, state=notice.state, **which)


def _on_undrawn(gate: GateContext) -> Finding:
    if gate.cap:
        return _hold("reserve_over_cap", remedy("raise_cap"), cap=gate.cap)
    if gate.taken:
        again = {"suite": gate.named[0], "run": gate.candidate.run, "source": gate.taken}
        return _hold("reserve_of_finished_run", remedy("take_again", **again))
    return _hold("reserve_of_finished_run", gate.pin("gate_target", gate.candidate))


def _on_unproven(gate: GateContext) -> Finding:
    if gate.cap:
        return _hold("unproven_by_cap", remedy("raise_cap"), cap=gate.cap)
    if "recorded" in (gate.baseline.provider, gate.candidate.provider):
        return _hold("unproven_recorded", None)
    if gate.baseline.repeats == 1:
        return _hold("unproven_shallow", gate.pin("pin_deeper", gate.baseline))
    return _hold("unproven_finished", gate.pin("gate_target", gate.candidate))


def _of_replay(replay: Replay, suite: str) -> Iterator[Finding]:
    if any(gap.cause == "missing" for gap in replay.cells):
        yield _hold("traces_missing", remedy("mend_candidate", run=replay.run, outcome="error"))
    if replay.skips_the_prompt:
        yield _hold(
            "prompt_not_replayed", remedy("import_traces", suite=suite), traces=replay.as_messages
        )
    if replay.backfill:
        add = remedy("add_cases_from_traces", suite=suite)
        yield _hold("backfill_due", add, slices=list(replay.backfill))
    if all(gap.status == "too_few" for gap in replay.cells):
        sizes = {"fewest": FEWEST_TRACES, "days": replay.window_days, "traces": replay.n_traces}
        yield _hold("too_few_traces", remedy("import_traces", suite=suite), **sizes)


def _hold(code: str, action: Action | None, /, **values: Any) -> Finding:
    return Finding(code, values, "hold", action)
