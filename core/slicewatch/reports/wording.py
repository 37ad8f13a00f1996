"""Cells and verdicts in words."""

from collections.abc import Sequence

from slicewatch.decision.levels import MOST_MISSING, SIGNIFICANCE
from slicewatch.decision.outcome import Outcome
from slicewatch.decision.ranking import worst_first
from slicewatch.decision.remedies import GAPS
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, PRECISION
from slicewatch.model.phrases import count, joined, listing
from slicewatch.model.release import Cell, ProtectedCase, Review, Silence, Usage, UsageChange
from slicewatch.model.verdict import Layer
from slicewatch.reports import replay_wording
from slicewatch.reports.figures import figure, p_figure

VERDICT_WORDS = {"pass": "Passed", "block": "Blocked", "hold": "Held"}
DENSE_LEGEND = (
    "Changes are in points out of 100, or in per cent of what is measured. ✓ ok, ▲ improved, "
    "✗ regressed, ? undecided, · no limit or new."
)


def review_word(review: Review | None) -> str:
    return review.kind.replace("_", " ") if review else "unreviewed"


def usage_words(usage: Usage | None) -> str:
    """What one sample takes."""
    if usage is None:
        return "–"
    sides = {"in": usage.input_tokens, "out": usage.output_tokens}
    tokens = ", ".join(f"{n:,.0f} {side}" for side, n in sides.items() if n is not None)
    cost = "" if usage.cost is None else figure("cost", usage.cost)
    return ", ".join(filter(None, [tokens and f"tokens {tokens}", cost])) or "–"


def usage_change_words(change: UsageChange | None) -> str:
    """What a sample takes against the baseline's, cost first."""
    if change is None:
        return "No cost is known: neither side reports a price or tokens."
    then, now = change.baseline.cost, change.candidate.cost
    if then is None or now is None:
        moved = "The change in cost is not known, for lack of a price."
    elif figure("cost", then) == figure("cost", now):
        moved = "The cost is unchanged."
    elif not then:
        moved = "The baseline cost nothing."
    elif now >= 2 * then:
        moved = f"It costs {now / then:,.1f} times as much."
    else:
        moved = f"It costs {abs(now / then - 1):.0%} {'more' if now > then else 'less'}."
    sides = f"{usage_words(change.candidate)} (baseline: {usage_words(change.baseline)})"
    return f"{moved} A sample takes: {sides}."


def in_brief(cell: Cell) -> str:
    """A cell's change in a few characters: points of a score, or per cent of a measured figure."""
    if cell.delta is None:
        return "–"
    if cell.dimension not in MEASURED_DIMENSIONS:
        return f"{round(cell.delta * 100):+d}".replace("+0", "0")
    if not cell.baseline:
        return "0%" if not cell.delta else "up"
    rise = cell.delta / cell.baseline
    return f"×{1 + rise:,.0f}" if rise >= 9 else f"{round(rise * 100):+d}%".replace("+0", "0")


def flips(cell: Cell) -> str:
    """Broken beside fixed."""
    return "–" if cell.max_drop is None else f"{cell.broken:,}/{cell.fixed:,}"


def power_words(cell: Cell) -> str:
    """What the cell could have caught."""
    if (
        cell.max_drop is None
        or cell.cases_to_tell
        or cell.dimension == PRECISION
        or cell.cause == "drop"
    ):
        return ""
    if cell.detectable_drop is None:
        found = "These samples are too few to prove any drop."
    else:
        found = f"A drop of {cell.detectable_drop:.2f} would be caught four times in five."
    if cell.cases_needed is None or cell.cases_needed <= cell.cases:
        return found
    return f"{found} To catch {2 * cell.max_drop:g} it needs {count(cell.cases_needed, 'case')}."


def status_word(cell: Cell) -> str:
    """The status, unless "ok" would claim more than was checked."""
    if cell.status != "ok":
        return cell.status
    if cell.dimension in MEASURED_DIMENSIONS and cell.wall is None and cell.max_rise is None:
        return "no limit"
    if cell.cause in ("underpowered", "churn"):
        return "within churn" if cell.within_churn else "underpowered"
    return "ok" if cell.cases or cell.wall is not None else "new"


def headline(outcome: Outcome, layer: Layer, moved: Sequence[str]) -> str:
    change = f"the {joined(moved)} changed" if moved else "nothing in the manifest changed"
    stage = " in replay" if _is_of_replay(outcome) else " in smoke" if layer == "smoke" else ""
    return f"{VERDICT_WORDS[outcome.verdict]}{stage}: {finding(outcome, layer)}; {change}"


def after_blocks(line: str, blocks: int) -> str:
    """The headline of a pass whose candidate was blocked before."""
    verdict, _, rest = line.partition(":")
    return f"{verdict}, though it was blocked {count(blocks, 'time')} before:{rest}"


def finding(outcome: Outcome, layer: Layer) -> str:
    if outcome.replay and _is_of_replay(outcome):
        return replay_wording.finding(outcome.replay)
    if outcome.unedited and outcome.unedited.holds:
        if outcome.unedited.verdict == "block":
            return f"without the edits to the suite, {outcome.unedited.finding}"
        return "the suite was edited, and it can't be shown to pass without the edits"
    return _offline_finding(outcome, layer)


def _is_of_replay(outcome: Outcome) -> bool:
    replay = outcome.replay
    return bool(replay and replay.verdict == outcome.verdict != outcome.offline_verdict)


def _offline_finding(outcome: Outcome, layer: Layer) -> str:
    verdict, cells, failing_new = outcome.offline_verdict, outcome.cells, outcome.failing_new
    stopping = "regressed" if verdict == "block" else "inconclusive"
    worst = next((cell for cell in worst_first(cells) if cell.status == stopping), None)
    protected = [p for p in outcome.protected if (p.state == "broken") == (verdict == "block")]
    if worst is None and protected:
        return _protected_finding(protected)
    if worst is None and failing_new:
        return f"{count(len(failing_new), 'new critical or replay case')} failed"
    if worst is None and outcome.silences:
        first = outcome.silences[0]
        return f"{first.candidate:.0%} of the answers are empty {_where(first.slice)}"
    if worst is None and outcome.creep:
        crept = worst_first(outcome.creep)[0]
        return (
            f"{crept.dimension} {_trend(crept, ' points')} {_where(crept.slice)} since the anchor"
        )
    if verdict == "pass":
        total = next(cell for cell in cells if cell.slice == ALL and cell.cases)
        trend = (
            ""
            if total.dimension in MEASURED_DIMENSIONS
            else f" and the total {_trend(total, ' points')}"
        )
        clear = f"{count(total.cases, 'case')} show no collapse" if layer == "smoke" else ""
        churned = len({cell.slice for cell in cells if cell.cause == "churn"})
        though = f", though {count(churned, 'slice')} fell within churn" if churned else ""
        return f"{clear or 'no slice regressed'}{trend}{though}"
    if worst is None:
        return "nothing scores the answers" if outcome.scores_nothing else "no case is in both runs"
    where = _where(worst.slice)
    if worst.cause == "blind":
        return f"the baseline passes no case in {worst.dimension}, so no drop could show"
    if worst.cause == "lost":
        return f"the candidate's missing {worst.dimension} scores could hide a loss {where}"
    if worst.cause == "wall":
        return _wall_breach(worst, where)
    if worst.cause == "untrusted":
        return f"the {worst.dimension} judge is not trusted"
    if worst.cause == "other_user":
        return "the suite's user is not the one that the baseline talked with"
    if worst.cause == "unmeasured":
        lacking = "no price to go by" if worst.dimension == "cost" else "no counts to go by"
        return f"the limit on {worst.dimension} has {lacking} {where}"
    if worst.cause == "reworded":
        return f"every case was reworded {where}, so none can be compared"
    if worst.cause in GAPS:
        return f"too many {worst.dimension} samples are errors or unscored {where}"
    if worst.cause == "rank":
        return f"other cases fail than before {where} ({worst.dimension} rho {worst.spearman:.2f})"
    totals = (cell for cell in cells if (cell.slice, cell.dimension) == (ALL, worst.dimension))
    total = next(totals, worst)
    subject = DIMENSIONS[worst.dimension].label
    fall = f"{subject} {_trend(worst, ' points')} {where}"
    if worst.cause == "unproven":
        return f"{fall}, which could still be noise"
    if worst.cause == "churn":
        return f"{fall}, within this change's churn"
    return (
        fall
        if worst is total or worst.cause == "rise"
        else f"{fall} while the total {_trend(total)}"
    )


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


def interval_words(cell: Cell) -> str:
    """Why the interval seems to contradict the p-value. Empty if it doesn't."""
    if cell.interval is None or cell.p_value is None:
        return ""
    if cell.p_value <= SIGNIFICANCE and cell.interval.high >= 0:
        return (
            "The interval reaches 0 since it is about other cases like these. The test is about "
            "these very cases, and they did get worse."
        )
    if cell.interval.high < 0 and cell.p_value > SIGNIFICANCE:
        return (
            "The interval lies under 0, but it sees this slice alone. The test also allows for "
            f"{'churn, and for ' if cell.churn else ''}how many cells were looked at."
        )
    return ""


def _to_tell(cell: Cell) -> str:
    if cell.max_drop is None or cell.cases_to_tell is None:
        return ""
    shown = cell.detectable_drop
    reach = "can't show any drop" if shown is None else f"can show a drop of {shown:.2f}"
    limit = f"one of {cell.max_drop:g}" if cell.max_drop else "this one"
    return (
        f" Its {count(cell.cases, 'case')} {reach}; about {_about(cell.cases_to_tell):,} would "
        f"show {limit}."
    )


def _about(number: int) -> int:
    """Up, to two figures."""
    unit = int(10 ** max(0, len(str(number)) - 2))
    return -(-number // unit) * unit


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
            return f"{past}, but it has too few cases to tell that from noise.{_to_tell(cell)}"
        case "churn":
            return (
                f"{past}, but cases changed both ways, as they do everywhere in this change."
                f"{_to_tell(cell)}"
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
