"""A release's cells, edits and replay in words."""

from collections.abc import Iterator, Sequence

from slicewatch.decision.gaps import FEWEST_TRACES
from slicewatch.decision.ranking import worst_edits_first, worst_gaps_first
from slicewatch.decision.tally import SIGNIFICANCE
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import MEASURED_DIMENSIONS, PRECISION
from slicewatch.model.edit import Edit, EditKind
from slicewatch.model.figures import figure, points, signed
from slicewatch.model.phrases import count, joined, listing, one_line
from slicewatch.model.release import Cell, Review, SpotCheck, Usage, UsageChange
from slicewatch.model.replay import Gap, Replay

DENSE_LEGEND = (
    "Changes are in points out of 100, or in per cent of what is measured. ✓ ok, ▲ improved, "
    "✗ regressed, ? undecided, · no limit or new."
)
_OF_CASES: dict[EditKind, str] = {
    "removed": "removed",
    "archived": "archived",
    "renamed": "renamed",
    "reworded": "reworded",
    "expected": "given another expected answer",
    "checks": "given other checks",
    "retagged": "retagged",
    "unprotected": "no longer critical or replay",
    "temperature": "given another temperature",
}
_MOST_PARTS = 8
_MOST_REASONS = 10
_DIAGNOSES = {
    "coverage": "This looks like coverage drift: traffic has another mix of slices than the "
    "golden set.",
    "production": "This looks like production drift: traces score otherwise than golden cases "
    "with the same tags.",
}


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
        moved = "The change in cost is not known: one side has no price, or no answer."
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
        or cell.reserve_cases
        or cell.dimension == PRECISION
        or cell.cause == "drop"
    ):
        return ""
    if cell.detectable_drop is None:
        found = "These samples are too few to prove any drop."
    else:
        found = f"A drop of {points(cell.detectable_drop)} would be caught four times in five."
    if cell.cases_needed is None or cell.cases_needed <= cell.cases:
        return found
    return (
        f"{found} To catch {points(2 * cell.max_drop)} it needs {count(cell.cases_needed, 'case')}."
    )


def status_word(cell: Cell) -> str:
    """The status, unless "ok" would claim more than was checked."""
    if cell.status != "ok":
        return cell.status
    if cell.dimension in MEASURED_DIMENSIONS and cell.wall is None and cell.max_rise is None:
        return "no limit"
    if cell.cause == "too_small":
        return "too small"
    if cell.cause in ("underpowered", "churn"):
        return "within churn" if cell.within_churn else "underpowered"
    return "ok" if cell.cases or cell.wall is not None else "new"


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


def edit_kind(edit: Edit) -> str:
    if edit.case:
        return _OF_CASES[edit.kind]
    return {"scorer": "scorer changed", "limit": "loosened"}.get(edit.kind, "changed")


def edit_subject(edit: Edit) -> str:
    return f"{edit.subject} on {edit.slice}" if edit.slice else edit.subject


def edit_sides(edit: Edit) -> tuple[str, str]:
    """Before and after, as a person would write them."""
    if edit.kind not in ("limit", "setting"):
        return edit.before, edit.after
    before, after = ("none" if v == "null" else v.strip('"') for v in (edit.before, edit.after))
    return before, after


def edit_effect(edit: Edit) -> str:
    """What the case does without the edits, where that was measured."""
    if edit.baseline is None:
        return ""
    now = "unknown" if edit.candidate is None else figure("task", edit.candidate)
    return f"{figure('task', edit.baseline)} → {now}"


def edit_line(edit: Edit) -> str:
    before, after = (one_line(each, 120) for each in edit_sides(edit))
    change = " → ".join(filter(None, (before, after)))
    return f"{one_line(edit_subject(edit), 120)}, {edit_kind(edit)}: {change}".removesuffix(": ")


def edits_summary(edits: Sequence[Edit]) -> str:
    parts = list(_parts(edits))
    more = len(parts) - _MOST_PARTS
    return joined([*parts[:_MOST_PARTS], f"{more:,} more"] if more > 1 else parts)


def edits_caveat(edits: Sequence[Edit]) -> str:
    """What whoever accepts them should know, if anything."""
    if unpaired := sum(edit.kind in ("reworded", "renamed") for edit in edits):
        cases = count(unpaired, "reworded or renamed case")
        return f"Once accepted, {cases} will be compared with nothing until the next pin."
    return ""


def edit_notes(edits: Sequence[Edit]) -> Iterator[str]:
    by_whom: dict[str | None, list[Edit]] = {}
    for edit in edits:
        by_whom.setdefault(edit.accepted_by, []).append(edit)
    for name, own in by_whom.items():
        accepted = f", and accepted by {name}" if name else ""
        yield f"Edited since the pin{accepted}: {edits_summary(own)}."


def _parts(edits: Sequence[Edit]) -> Iterator[str]:
    cases: dict[EditKind, list[str]] = {}
    for edit in worst_edits_first(edits):
        if edit.case:
            cases.setdefault(edit.kind, []).append(edit.case)
        elif edit.kind == "reserve":
            yield f"the reserve has {edit.after}"
        elif edit.kind == "scorer":
            yield f"the {edit.subject} scorer {'changed' if edit.after else 'removed'}"
        else:
            yield "{} {} → {}".format(edit_subject(edit), *edit_sides(edit))
    for kind, ids in cases.items():
        yield f"{count(len(ids), 'case')} {_OF_CASES[kind]} ({listing(ids, 5)})"


def replay_finding(replay: Replay) -> str:
    """Why a replay stops a release."""
    worst = next(iter(worst_gaps_first(replay.cells)), None)
    if worst and worst.status == "regressed":
        where = "overall" if worst.slice == ALL else f"on {worst.slice}"
        if worst.cause == "wall":
            return f"{worst.dimension} is {_past_its_wall(worst, f'in traffic {where}')}"
        side = "lower" if (worst.gap or 0) > 0 else "higher"
        return (
            f"{worst.dimension} is {abs(worst.gap or 0) * 100:.0f} points {side} in traffic than "
            f"offline {where}, which looks like {replay.looks_like} drift"
        )
    if replay.skips_the_prompt:
        return "the traces hold only messages, so the new prompt was never used"
    if replay.backfill:
        return f"the golden set is due for backfill on {listing(replay.backfill, 3)}"
    if not replay.n_traces:
        return f"there is no trace from the last {count(replay.window_days, 'day')}"
    if worst and worst.status == "inconclusive":
        return f"too many {worst.dimension} samples of the traces are errors or unscored"
    return "no slice has enough traces and production cases to compare"


def _past_its_wall(gap: Gap, where: str) -> str:
    value, wall = (figure(gap.dimension, each) for each in (gap.replay, gap.wall))
    return f"{value} {where}, past its limit of {wall}"


def gap_word(gap: Gap) -> str:
    return "within noise" if gap.cause == "noise" else gap.status.replace("_", " ")


def explain_gap(gap: Gap) -> str:
    subject = f"{gap.dimension} on {gap.slice}"
    if gap.cause == "wall":
        return f"{subject} is {_past_its_wall(gap, 'on ' + count(gap.traces, 'trace'))}."
    if gap.cause == "missing":
        return f"{subject}: over 5% of the replayed traces are errors or unscored."
    if gap.status == "too_few" or gap.offline is None or gap.replay is None:
        return (
            f"{subject} has {count(gap.traces, 'trace')} and {count(gap.cases, 'production case')}"
            f", and a comparison takes {FEWEST_TRACES} and 1."
        )
    scores = (
        f"{subject} is {figure('task', gap.replay)} on {count(gap.traces, 'trace')} and "
        f"{figure('task', gap.offline)} on "
        f"{count(gap.cases, 'production case')}"
    )
    endings = {
        "gap": f", past its limit of {points(gap.budget)} (replay_gap)",
        "noise": ", a gap that sampling noise could make",
        "untrusted": ", by a judge that is not trusted",
    }
    return f"{scores}{endings.get(gap.cause or '', '')}."


def replay_reasons(replay: Replay) -> list[str]:
    stopping = [
        gap for gap in worst_gaps_first(replay.cells) if gap.cause in ("gap", "wall", "missing")
    ]
    lines = [explain_gap(gap) for gap in stopping[:_MOST_REASONS]]
    if replay.verdict == "block" and replay.looks_like:
        lines.append(_DIAGNOSES[replay.looks_like])
    return lines


def replay_notes(replay: Replay) -> Iterator[str]:
    if not replay.n_traces:
        return
    sampled = replay.n_traces + replay.unusable < replay.available
    source = f"a stratified sample (seed {replay.seed}) of the {replay.available:,} " * sampled
    widest = "" if replay.max_gap is None else f" The widest gap is {points(replay.max_gap)}."
    yield (
        f"Replay took {count(replay.n_traces, 'trace')}, {source}from the last "
        f"{count(replay.window_days, 'day')}.{widest}"
    )
    if replay.unusable:
        yield f"{count(replay.unusable, 'trace')} lacked an expected answer or a variable."
    if replay.as_messages:
        yield (
            f"{count(replay.as_messages, 'trace')} held only messages, which a model gets as they "
            "are, without the candidate's prompt."
        )
    if few := [gap.slice for gap in replay.slices if gap.status == "too_few"]:
        yield f"Too few traces or production cases to compare: {listing(few, 8)}."


def commit_words(files: Sequence[str]) -> str:
    return "the commit differs" + f" in {listing(files, 5)}" * bool(files)


def spot_check_finding(check: SpotCheck) -> str:
    if check.corrected is not None:
        return (
            f"people's labels on {count(len(check.labels), 'case')} can't yet rule out a loss of "
            f"{points(check.loss_bound)} in {check.dimension}. {check.size:,} cases would tell more"
        )
    new = f"answers of {check.model}" if check.new_by == "model" else "answers of this length"
    return (
        f"the {check.dimension} judge was never tried on {new}. "
        f"Labels on {count(check.size - len(check.labels), 'case')} would tell"
    )


def explain_spot_check(check: SpotCheck) -> str:
    judged = f"The {check.dimension} judge sees a change of {signed(check.dimension, check.judged)}"
    if check.corrected is None:
        skipped = f" {count(check.skipped, 'case')} were skipped: label those." * bool(
            check.skipped
        )
        return f"{judged}, but a judge can favour one model's style, and so hide a loss.{skipped}"
    return (
        f"{judged}. Corrected by people's labels on {count(len(check.labels), 'case')}, it is "
        f"{signed(check.dimension, check.corrected)}."
        + f" The judge covers {check.model} from now on."
        * (check.state == "covered")
    )


def more_cases_words(cell: Cell) -> str:
    more = _about((cell.cases_to_tell or 0) - cell.cases)
    return f"About {count(more, 'more case')} would tell"


def cases_to_tell_words(cell: Cell) -> str:
    if cell.max_drop is None or cell.cases_to_tell is None:
        return ""
    shown = cell.detectable_drop
    reach = "can't show any drop" if shown is None else f"can show a drop of {points(shown)}"
    limit = f"one of {points(cell.max_drop)}" if cell.max_drop else "this one"
    return (
        f" Its {count(cell.cases, 'case')} {reach}; about {_about(cell.cases_to_tell):,} would "
        f"show {limit}."
    )


def _about(number: int) -> int:
    """Up, to two figures."""
    unit = int(10 ** max(0, len(str(number)) - 2))
    return -(-number // unit) * unit
