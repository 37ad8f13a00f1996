"""Why a release stops: the words for each check of `decision.rule`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from slicewatch.decision.cells import is_suspect
from slicewatch.decision.ranking import worst_first
from slicewatch.decision.rule import Outcome
from slicewatch.decision.tally import MOST_MISSING
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, PRECISION
from slicewatch.model.edit import Edit
from slicewatch.model.figures import figure, p_figure, points
from slicewatch.model.gate_settings import Layer
from slicewatch.model.phrases import count, joined, listing
from slicewatch.model.release import Cell, ProtectedCase, Silence
from slicewatch.releases import text
from slicewatch.releases.text import cases_to_tell_words, edits_summary

VERDICT_WORDS = {"pass": "Passed", "block": "Blocked", "hold": "Held"}
#: The causes that are errors or unscored samples.
GAPS = {"missing", "wall_at_risk", "unanswered", "uncompared"}
_WORTH_SAYING = 0.0005
_MOST_REASONS_OF_A_KIND = 20
_MOST_UNEDITED_REASONS = _MOST_CREEP = _MOST_NAMED = 5


def headline(
    outcome: Outcome, layer: Layer, moved: Sequence[str], files: Sequence[str] | None
) -> str:
    unhashed = "no tracked input changed" if files is None else text.commit_words(files)
    change = f"the {joined(moved)} changed" if moved else unhashed
    is_of_replay = outcome.stops and outcome.stops[0].check.code == "replay"
    stage = " in replay" if is_of_replay else " in smoke" if layer == "smoke" else ""
    return f"{VERDICT_WORDS[outcome.verdict]}{stage}: {finding(outcome, layer, moved)}; {change}"


def after_blocks(line: str, blocks: int) -> str:
    """The headline of a pass whose candidate was blocked before."""
    verdict, _, rest = line.partition(":")
    return f"{verdict}, though it was blocked {count(blocks, 'time')} before:{rest}"


def finding(outcome: Outcome, layer: Layer, moved: Sequence[str] = ()) -> str:
    """The middle of the headline, on the release check that decided."""
    if not outcome.stops:
        return _passing_finding(outcome, layer)
    check, found = outcome.stops[0]
    match check.code:
        case "inconclusive" if (worst := worst_first(found)[0]).cause == "unsettled":
            maker = "a new model" if "model" in moved else "such a change"
            return (
                f"{_subject(worst)} {_trend(worst)} on {count(worst.cases, 'case')}, "
                f"which {maker} can do by chance. {text.more_cases_words(worst)}"
            )
        case "people_see_a_fall":
            fall = points(-found[0].corrected)
            return f"people rate {found[0].dimension} {fall} lower, which the judge missed"
        case "undrawn_reserve":
            return "some slices are in doubt, and the reserve that would tell was not drawn"
        case "spot_check":
            return text.spot_check_finding(found[0])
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
            fall = f"{cell.dimension} {_trend(cell)} {_where(cell.slice)}"
            return f"{fall} since the anchor"
        case "nothing_scored":
            return "nothing scores the answers"
        case "no_pair":
            return "no case is in both runs"
    raise AssertionError(f"{check.code} has no words")


def _passing_finding(outcome: Outcome, layer: Layer) -> str:
    cells = outcome.cells
    total = next(cell for cell in cells if cell.slice == ALL and cell.cases)
    said = (
        f"{count(total.cases, 'case')} show no collapse"
        if layer == "smoke"
        else "no slice regressed"
    )
    if fallen := worst_first([cell for cell in cells if is_suspect(cell)]):
        worst, others = fallen[0], len({cell.slice for cell in fallen}) - 1
        why = "too small to vouch for" if worst.cause == "too_small" else "within chance"
        more = f", as did {count(others, 'more slice')}" if others else ""
        said = f"{_change(worst)} ({why}){more},"
    if total.dimension not in MEASURED_DIMENSIONS and not (fallen and fallen[0] is total):
        said += f" and the total {_trend(total)}"
    said, unseen = said.removesuffix(","), outcome.largest_unseen_drop or 0
    return (
        said
        if unseen < _WORTH_SAYING
        else f"{said}. A loss of up to {points(unseen)} could have been missed"
    )


def _cell_finding(worst: Cell, cells: Sequence[Cell]) -> str:
    where, dimension = _where(worst.slice), worst.dimension
    fall = _change(worst)
    match worst.cause:
        case "blind":
            return f"the baseline passes next to nothing in {dimension}, so no drop could show"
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
        case "undrawn":
            return f"{fall}, and the reserve that would tell was not drawn"
        case "churn":
            return f"{fall}, within this change's churn"
    total = next((c for c in cells if (c.slice, c.dimension) == (ALL, dimension)), worst)
    is_alone = worst is total or worst.cause == "rise"
    return fall if is_alone else f"{fall} while the total {_trend(total, in_points=False)}"


def _change(cell: Cell) -> str:
    return f"{DIMENSIONS[cell.dimension].label} {_trend(cell)} {_where(cell.slice)}"


def _subject(cell: Cell) -> str:
    return cell.dimension if cell.slice == ALL else f"{cell.dimension} on {cell.slice}"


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
    doubt = ", on too few repeats to be sure" if found.state == "unconfirmed" else ""
    return (
        f"{subject} passed {found.dimension} in {found.baseline:.0%} of the baseline's repeats "
        f"and in {found.candidate:.0%} of the candidate's{doubt}."
    )


def explain_creep(cell: Cell) -> str:
    if cell.cause == "rank":
        return f"Since the anchor, {explain(cell)}"
    doubt = ", though that is not proven yet" if cell.cause == "unproven" else ""
    went, limit = "fell", f"the limit of {points(cell.max_drop)} in all (max_total_drop)"
    if cell.max_rise is not None:
        went, limit = "rose", f"a rise of {cell.max_rise:.0%}, twice that of one release"
    return (
        f"Since the anchor, {cell.dimension} on {cell.slice} {went} from "
        f"{figure(cell.dimension, cell.baseline)} to {figure(cell.dimension, cell.candidate)}, "
        f"past {limit}{doubt}."
    )


def explain_silence(found: Silence) -> str:
    return (
        f"Empty answers rose from {found.baseline:.0%} to {found.candidate:.0%} "
        f"{_where(found.slice)}, and no task scorer would fail them."
    )


def _trend(cell: Cell, *, in_points: bool = True) -> str:
    if cell.dimension in MEASURED_DIMENSIONS:
        return f"rose {figure(cell.dimension, cell.delta)}"
    shown = points(abs(cell.delta or 0))
    if shown == points(0):
        return "did not move"
    return (
        f"{'rose' if (cell.delta or 0) > 0 else 'fell'} {shown if in_points else shown.split()[0]}"
    )


def _wall_breach(cell: Cell, where: str) -> str:
    value, wall = figure(cell.dimension, cell.against_wall), figure(cell.dimension, cell.wall)
    if cell.dimension in MEASURED_DIMENSIONS:
        return f"{DIMENSIONS[cell.dimension].label} is {value} {where}, over its limit of {wall}"
    return f"{cell.dimension} is {value} {where}, under its minimum of {wall}"


def explain(cell: Cell) -> str:
    """One sentence on why a cell has its status."""
    row, subject = DIMENSIONS[cell.dimension], f"{cell.dimension} on {cell.slice}"
    measure = f"{row.label} on {cell.slice}"
    span = (
        f"from {figure(cell.dimension, cell.baseline)} to {figure(cell.dimension, cell.candidate)}"
    )
    moved = f"{span} ({cell.broken:,} broken, {cell.fixed:,} fixed)"
    if cell.reserve_cases:
        moved = f"{moved[:-1]}, with {count(cell.reserve_cases, 'case')} from the reserve)"
    if cell.dimension == PRECISION:
        taken = count(cell.broken, "more case")
        moved = f"{span} ({taken} wrongly taken for it, {cell.fixed:,} no longer)"
    past = f"{subject} fell {moved}, past its limit of {points(cell.max_drop)} (max_drop)"
    if cell.max_rise is not None:
        usual = "usual " * cell.has_usual_limit
        limit = f"{usual}limit of {cell.max_rise:.0%} more ({row.rise_setting})"
        past = f"{measure} rose {span}, past its {limit}"
    match cell.cause:
        case "rank":
            return (
                f"{subject}: cases rank otherwise than in the baseline (rho {cell.spearman:.2f}, "
                f"under its min_spearman of {cell.min_spearman:g})."
            )
        case "drop" | "rise":
            return f"{past}."
        case "unproven" if cell.max_drop is not None and -(cell.delta or 0) <= cell.max_drop:
            return f"{subject} fell {moved}: too near its limit to tell without more repeats."
        case "unproven":
            doubt = "noise or churn" if cell.churn else "rerun noise"
            return f"{past}, but {doubt} could do that (p = {p_figure(cell.p_value)})."
        case "unsettled":
            return (
                f"{past}. That may be chance, but its true loss could be "
                f"{points(cell.loss_bound)}, and a pass must rule out "
                f"{points(cell.max_unseen_drop)}. {text.more_cases_words(cell)}."
            )
        case "undrawn":
            return f"{past}, and the reserve that would tell was not drawn."
        case "too_small":
            return (
                f"{past}. The slice is too small to vouch for: its true loss could be "
                f"{points(cell.loss_bound)}. {text.more_cases_words(cell)}."
            )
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
            return (
                f"The baseline passes next to nothing in {cell.dimension}, so no drop could show."
            )
        case "unanswered":
            return f"{subject}: a new critical or replay case has only errors or unscored samples."
        case "reworded":
            return f"{subject}: no case has the variables and context that it had in the baseline."
        case "untrusted":
            return f"{subject} went {moved}, but by a judge that is not trusted."
        case "wall_at_risk":
            return f"{subject}: its errors and unscored samples could hide a breach of its limit."
    if not cell.cases:
        return f"{subject} has nothing to be compared with: {cell.undefined}."
    if cell.dimension in MEASURED_DIMENSIONS:
        limit = figure(cell.dimension, cell.wall)
        wall = "" if cell.wall is None else f" Its limit is {limit} ({row.wall_setting})."
        rise = "" if cell.max_rise is None else f" It may rise by {cell.max_rise:.0%}."
        if cell.has_usual_limit and row.harmless_rise:
            rise = f"{rise[:-1]}, or by {figure(cell.dimension, row.harmless_rise)}."
        unset = f" No limit is set ({listing(row.limits[:1])})."
        return f"{measure} went {span}.{wall + rise or unset}"
    return f"{subject} went {moved}. It may fall by {points(cell.max_drop)}."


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
    checks = outcome.fallen_by_people or ([] if is_block else outcome.spot_checks_due)
    lines += map(text.explain_spot_check, checks)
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
