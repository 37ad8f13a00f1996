"""Why a release stops, and what ends a hold: the words for each check of `decision.rule`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from slicewatch.decision.gaps import FEWEST_TRACES
from slicewatch.decision.ranking import worst_first
from slicewatch.decision.rule import Outcome
from slicewatch.decision.tally import MOST_MISSING
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, PRECISION
from slicewatch.model.errors import Action, Finding, remedy
from slicewatch.model.figures import figure, p_figure
from slicewatch.model.gate_settings import Layer
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.phrases import count, joined, listing
from slicewatch.model.release import Cell, Edit, ProtectedCase, Replay, Silence
from slicewatch.model.run import Run
from slicewatch.releases import text
from slicewatch.releases.text import cases_to_tell_words, edits_summary

VERDICT_WORDS = {"pass": "Passed", "block": "Blocked", "hold": "Held"}
#: The causes that are errors or unscored samples.
GAPS = {"missing", "wall_at_risk", "unanswered", "uncompared"}
_PINS = ("pin", "pin_again", "pin_deeper", "mend_baseline")
_MOST_REASONS_OF_A_KIND = 20
_MOST_UNEDITED_REASONS = _MOST_CREEP = _MOST_NAMED = 5


def headline(outcome: Outcome, layer: Layer, moved: Sequence[str]) -> str:
    change = f"the {joined(moved)} changed" if moved else "nothing in the manifest changed"
    is_of_replay = outcome.stops and outcome.stops[0].check.code == "replay"
    stage = " in replay" if is_of_replay else " in smoke" if layer == "smoke" else ""
    return f"{VERDICT_WORDS[outcome.verdict]}{stage}: {finding(outcome, layer)}; {change}"


def after_blocks(line: str, blocks: int) -> str:
    """The headline of a pass whose candidate was blocked before."""
    verdict, _, rest = line.partition(":")
    return f"{verdict}, though it was blocked {count(blocks, 'time')} before:{rest}"


def finding(outcome: Outcome, layer: Layer) -> str:
    """The middle of the headline, on the release check that decided."""
    if not outcome.stops:
        return _passing_finding(outcome.cells, layer)
    check, found = outcome.stops[0]
    match check.code:
        case "regressed" | "inconclusive":
            return _cell_finding(worst_first(found)[0], outcome.cells)
        case "protected_broke" | "protected_in_doubt":
            return _protected_finding(found)
        case "new_cases_fail":
            return f"{count(len(found), 'new critical or replay case')} failed"
        case "replay":
            return text.replay_finding(found[0])
        case "edits" if found[0].verdict == "block":
            return f"without the edits to the suite, {found[0].finding}"
        case "edits":
            return "the suite was edited, and it can't be shown to pass without the edits"
        case "empty_answers":
            return f"{found[0].candidate:.0%} of the answers are empty {_where(found[0].slice)}"
        case "creep":
            cell = worst_first(found)[0]
            fall = f"{cell.dimension} {_trend(cell, ' points')} {_where(cell.slice)}"
            return f"{fall} since the anchor"
        case "nothing_scored":
            return "nothing scores the answers"
        case "no_pair":
            return "no case is in both runs"
    raise AssertionError(f"{check.code} has no words")


def _passing_finding(cells: Sequence[Cell], layer: Layer) -> str:
    total = next(cell for cell in cells if cell.slice == ALL and cell.cases)
    is_measured = total.dimension in MEASURED_DIMENSIONS
    trend = "" if is_measured else f" and the total {_trend(total, ' points')}"
    clear = f"{count(total.cases, 'case')} show no collapse" if layer == "smoke" else ""
    churned = len({cell.slice for cell in cells if cell.cause == "churn"})
    though = f", though {count(churned, 'slice')} fell within churn" if churned else ""
    return f"{clear or 'no slice regressed'}{trend}{though}"


def _cell_finding(worst: Cell, cells: Sequence[Cell]) -> str:
    where, dimension = _where(worst.slice), worst.dimension
    fall = f"{DIMENSIONS[dimension].label} {_trend(worst, ' points')} {where}"
    match worst.cause:
        case "blind":
            return f"the baseline passes no case in {dimension}, so no drop could show"
        case "lost":
            return f"the candidate's missing {dimension} scores could hide a loss {where}"
        case "wall":
            return _wall_breach(worst, where)
        case "untrusted":
            return f"the {dimension} judge is not trusted"
        case "other_user":
            return "the suite's user is not the one that the baseline talked with"
        case "unmeasured":
            lacking = "price" if dimension == "cost" else "counts"
            return f"the limit on {dimension} has no {lacking} to go by {where}"
        case cause if cause in GAPS:
            return f"too many {dimension} samples are errors or unscored {where}"
        case "rank":
            return f"other cases fail than before {where} ({dimension} rho {worst.spearman:.2f})"
        case "unproven":
            return f"{fall}, which could still be noise"
        case "churn":
            return f"{fall}, within this change's churn"
    total = next((c for c in cells if (c.slice, c.dimension) == (ALL, dimension)), worst)
    is_alone = worst is total or worst.cause == "rise"
    return fall if is_alone else f"{fall} while the total {_trend(total)}"


def _where(name: str) -> str:
    return "overall" if name == ALL else f"on {name}"


def _protected_finding(found: Sequence[ProtectedCase]) -> str:
    cases = list(dict.fromkeys(each.case for each in found if each.state == found[0].state))
    did = {
        "broken": "broke",
        "unconfirmed": "may have broken",
        "unanswered": "went unanswered",
        "uncompared": "failed, and may have passed before",
    }
    subject = count(len(cases), "critical or replay case")
    return f"{subject} {did[found[0].state]} ({listing(cases, 3)})"


def explain_protected(found: ProtectedCase) -> str:
    subject = f"The critical or replay case {found.case}"
    if found.state == "unanswered":
        lacks = "no" if found.candidate is None else "too few"
        return f"{subject} has {lacks} {found.dimension} scores: errors, unscored or no context."
    if found.state == "uncompared":
        return f"{subject} mostly fails {found.dimension}, and the baseline lacks scores for it."
    doubt = ", but it was not redrawn" if found.state == "unconfirmed" else ""
    return (
        f"{subject} passed {found.dimension} in {found.baseline:.0%} of the baseline's repeats "
        f"and in {found.candidate:.0%} of the candidate's{doubt}."
    )


def explain_creep(cell: Cell) -> str:
    doubt = ", though that is not proven yet" if cell.cause == "unproven" else ""
    return (
        f"Since the anchor, {cell.dimension} on {cell.slice} fell from "
        f"{figure(cell.dimension, cell.baseline)} to {figure(cell.dimension, cell.candidate)}, "
        f"past its max_total_drop of {cell.max_drop:g}{doubt}."
    )


def explain_silence(found: Silence) -> str:
    return (
        f"Empty answers rose from {found.baseline:.0%} to {found.candidate:.0%} "
        f"{_where(found.slice)}, and no task scorer would fail them."
    )


def _trend(cell: Cell, unit: str = "") -> str:
    if cell.dimension in MEASURED_DIMENSIONS:
        return f"rose {figure(cell.dimension, cell.delta)}"
    points = abs(cell.delta or 0) * 100
    shown = f"{points:.0f}" if points >= 10 else f"{round(points, 1):g}"
    if shown == "0":
        return "did not move"
    unit = unit.removesuffix("s") if shown == "1" else unit
    return f"{'rose' if (cell.delta or 0) > 0 else 'fell'} {shown}{unit}"


def _wall_breach(cell: Cell, where: str) -> str:
    value, wall = figure(cell.dimension, cell.against_wall), figure(cell.dimension, cell.wall)
    if cell.dimension in MEASURED_DIMENSIONS:
        return f"{DIMENSIONS[cell.dimension].label} is {value} {where}, over its limit of {wall}"
    return f"{cell.dimension} is {value} {where}, under its wall of {wall}"


def explain(cell: Cell) -> str:
    """One sentence on why a cell has its status."""
    row, subject = DIMENSIONS[cell.dimension], f"{cell.dimension} on {cell.slice}"
    measure = f"{row.label} on {cell.slice}"
    span = (
        f"from {figure(cell.dimension, cell.baseline)} to {figure(cell.dimension, cell.candidate)}"
    )
    moved = f"{span} ({cell.broken:,} broken, {cell.fixed:,} fixed)"
    if cell.dimension == PRECISION:
        taken = count(cell.broken, "more case")
        moved = f"{span} ({taken} wrongly taken for it, {cell.fixed:,} no longer)"
    past = f"{subject} fell {moved}, past its max_drop of {cell.max_drop or 0:g}"
    if cell.max_rise is not None:
        past = f"{measure} rose {span}, past its {row.rise_setting} of {cell.max_rise:g}"
    match cell.cause:
        case "rank":
            return (
                f"{subject}: cases rank otherwise than in the baseline (rho {cell.spearman:.2f}, "
                f"under its min_spearman of {cell.min_spearman:g})."
            )
        case "drop" | "rise":
            return f"{past}."
        case "unproven" if cell.max_drop is not None and -(cell.delta or 0) <= cell.max_drop:
            return f"{subject} fell {moved}: too near its max_drop to tell without more repeats."
        case "unproven":
            doubt = "noise or churn" if cell.churn else "rerun noise"
            return f"{past}, but {doubt} could do that (p = {p_figure(cell.p_value)})."
        case "underpowered":
            too_few = "it has too few cases to tell that from noise"
            return f"{past}, but {too_few}.{cases_to_tell_words(cell)}"
        case "churn":
            return (
                f"{past}, but cases changed both ways, as they do everywhere in this change."
                f"{cases_to_tell_words(cell)}"
            )
        case "gain":
            return (
                f"{measure} fell {span}."
                if cell.max_rise is not None
                else f"{subject} rose {moved}."
            )
        case "wall":
            return f"{_wall_breach(cell, f'on {cell.slice}')}."
        case "missing":
            return (
                f"{subject}: {cell.missing_share:.1%} of one side's samples are errors or "
                f"unscored, over the limit of {MOST_MISSING:.0%}."
            )
        case "lost":
            whole = f"no score for {count(cell.lost, 'case')} that the baseline scored"
            lacks = whole if cell.lost else "errors or unscored samples"
            return f"{subject}: the candidate has {lacks}. As failures, they exceed its limit."
        case "unmeasured":
            return f"{subject} has a {row.rise_setting}, but one side has no such figure."
        case "other_user":
            return "The simulated or scripted user changed, so no difference is the target's alone."
        case "blind":
            return f"The baseline passes no case in {cell.dimension}, so no drop could show."
        case "unanswered":
            return f"{subject}: a new critical or replay case has only errors or unscored samples."
        case "reworded":
            return f"{subject}: no case has the variables and context that it had in the baseline."
        case "untrusted":
            return f"{subject} went {moved}, but by a judge that is not trusted."
        case "wall_at_risk":
            return f"{subject}: its errors and unscored samples could hide a breach of its wall."
    if not cell.cases:
        return f"{subject} has nothing to be compared with: {cell.undefined}."
    if cell.dimension in MEASURED_DIMENSIONS:
        limit = figure(cell.dimension, cell.wall)
        wall = "" if cell.wall is None else f" Its limit is {limit} ({row.wall_setting})."
        rise = "" if cell.max_rise is None else f" It may rise by {cell.max_rise:.0%}."
        unset = f" No limit is set ({listing(row.limits[:1])})."
        return f"{measure} went {span}.{wall + rise or unset}"
    return f"{subject} went {moved}. Its max_drop is {cell.max_drop:g}."


def reasons(outcome: Outcome, edits: Sequence[Edit]) -> list[str]:
    lines = []
    for unedited in outcome.hidden_by_edits:
        lines.append(
            f"Nobody has accepted: {edits_summary([each for each in edits if each.is_open])}."
        )
        shown = unedited.reasons[:_MOST_UNEDITED_REASONS]
        lines += [f"Without these edits: {each}" for each in shown]
    of_replay = text.replay_reasons(outcome.replay) if outcome.replay else []
    return [*lines, *_offline_reasons(outcome), *of_replay]


def _offline_reasons(outcome: Outcome) -> list[str]:
    ordered, is_block = worst_first(outcome.cells), outcome.offline_verdict == "block"
    status = "regressed" if is_block else "inconclusive"
    cells = _said_once([c for c in ordered if c.status == status and c.cause != "untrusted"])
    protected = [each for each in outcome.protected if each.state != "unanswered" or not is_block]
    lines = _at_most(list(dict.fromkeys(cells)), f"cells are {status}")
    lines += _at_most(list(map(explain_protected, protected)), "critical or replay cases stop it")
    creep = [] if is_block else worst_first(outcome.creep)
    lines += _at_most(list(map(explain_creep, creep)), "cells fell since the anchor", _MOST_CREEP)
    if outcome.failing_new:
        lines.append(f"New critical or replay cases mostly fail: {listing(outcome.failing_new)}.")
    return lines + _at_most(list(map(explain_silence, outcome.silences)), "slices are so")


def _said_once(cells: Sequence[Cell]) -> Iterator[str]:
    """Of many cells that are held for one cause, the worst speaks for all."""
    alike: defaultdict[object, list[Cell]] = defaultdict(list)
    for cell in cells:
        alike[cell.cause if cell.status == "inconclusive" else id(cell)].append(cell)
    for first, *others in alike.values():
        yield explain(first)
        if len(others) > 1 and first.cause not in ("blind", "other_user"):
            names = (f"{each.dimension} on {each.slice}" for each in others)
            yield f"The same goes for {listing(names, _MOST_NAMED)}."
        else:
            yield from map(explain, others)


def _at_most(lines: list[str], rest: str, most: int = _MOST_REASONS_OF_A_KIND) -> list[str]:
    more = len(lines) - most
    return lines if more <= 1 else [*lines[:-more], f"{more:,} more {rest}."]


@dataclass(frozen=True)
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

    def pin(self, code: str, run: Run, /, **values: Any) -> Action:
        return remedy(code, suite=self.named[0], target=run.target, **values)


def remedies(outcome: Outcome, gate: GateContext) -> Iterator[Finding]:
    for unedited in outcome.hidden_by_edits:
        yield _hold(
            "edits_open", remedy("accept_edits", suite=gate.named[0], baseline=gate.named[1])
        )
        if gate.cap:
            yield _hold("cap_kept_cases_out", remedy("raise_cap"), cap=gate.cap)
        elif unedited.is_incomplete:
            yield _hold("unknown_without_edits", gate.pin("gate_target", gate.candidate))
    if outcome.offline_verdict == "hold":
        yield from (found := list(_offline_remedies(outcome, gate)))
        if gate.baseline_is_a_file and any(f.action and f.action.code in _PINS for f in found):
            yield _hold("file_is_stale", remedy("export_again", suite=gate.named[0]))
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
    if blind := list(dict.fromkeys(cell.dimension for cell in open_cells if cell.cause == "blind")):
        mend = gate.pin("mend_baseline", baseline, run=baseline.run, outcome="failed")
        yield _hold("baseline_passes_nothing", mend, dimensions=blind)
    for name in dict.fromkeys(c.dimension for c in open_cells if c.cause == "unmeasured"):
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
    for run, action in ((candidate, "mend_candidate"), (gate.baseline, "mend_baseline")):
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
    if replay.backfill:
        add = remedy("add_cases_from_traces", suite=suite)
        yield _hold("backfill_due", add, slices=list(replay.backfill))
    if all(gap.status == "too_few" for gap in replay.cells):
        sizes = {"fewest": FEWEST_TRACES, "days": replay.window_days, "traces": replay.n_traces}
        yield _hold("too_few_traces", remedy("import_traces", suite=suite), **sizes)


def _hold(code: str, action: Action | None, /, **values: Any) -> Finding:
    return Finding(code, values, "hold", action)
