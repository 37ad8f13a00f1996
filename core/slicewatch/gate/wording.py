"""A verdict in words. Every hold names the command or setting that ends it."""

import shlex
from collections.abc import Sequence

from slicewatch.gate.release import Cell, Verdict
from slicewatch.gate.rule import FULL_DEPTH, MOST_MISSING
from slicewatch.phrases import count, joined, listing, one_line
from slicewatch.runs.judge_notice import JudgeNotice
from slicewatch.runs.results import Run
from slicewatch.suites.case import ALL

#: Shown beside every colour, which is never the only signal.
MARKS = {
    **dict.fromkeys(["pass", "passed", "ok", "finished"], "✓"),
    **dict.fromkeys(["block", "failed", "regressed"], "✗"),
    **dict.fromkeys(["hold", "inconclusive", "unscored", "underpowered"], "?"),
    **dict.fromkeys(["error", "stopped", "interrupted", "cancelled"], "!"),
    **dict.fromkeys(["queued", "running"], "…"),
    **dict.fromkeys(["no limit", "new"], "·"),
    "improved": "▲",
    **dict.fromkeys(["never run", "uncalibrated"], "○"),
    **dict.fromkeys(["stale", "undecided", "weak"], "?"),
    "trusted": "✓",
    "retired": "✗",
    "all passed": "✓",
    "all failed": "✗",
    "mixed": "◐",
}
VERDICT_WORDS = {"pass": "Passed", "block": "Blocked", "hold": "Held"}
_STATUS_ORDER = ["regressed", "inconclusive", "improved", "ok"]
_MOST_REASONS_OF_A_KIND = 20
_GAPS = {"missing", "wall_at_risk", "unanswered"}


def figure(dimension: str, value: float | None) -> str:
    if value is None:
        return "–"
    if dimension != "latency":
        return f"{value:.3f}"
    return f"{value:,.0f} ms" if abs(value) >= 10 else f"{value:.1f} ms"


def signed(dimension: str, delta: float | None) -> str:
    shown = figure(dimension, None if delta is None else abs(delta))
    if delta is None:
        return shown
    return ("±" if shown == figure(dimension, 0) else "+" if delta > 0 else "-") + shown


def percent(drift: float | None) -> str:
    return "–" if drift is None else f"{drift:+.1%}" if round(drift, 3) else "0.0%"


def p_figure(p_value: float | None) -> str:
    if p_value is None:
        return "–"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def status_word(cell: Cell) -> str:
    """The status, unless "ok" would claim more than was checked."""
    if cell.status != "ok":
        return cell.status
    if cell.dimension == "latency" and cell.wall is None:
        return "no limit"
    if cell.cause == "underpowered":
        return "underpowered"
    return "ok" if cell.cases or cell.wall is not None else "new"


def worst_first(cells: Sequence[Cell]) -> list[Cell]:
    def badness(cell: Cell) -> tuple[int, bool, float, bool]:
        is_latency = cell.dimension == "latency"
        loss = (cell.against_wall or 0) if is_latency else -(cell.delta or 0)
        return _STATUS_ORDER.index(cell.status), is_latency, -round(loss, 9), cell.slice != ALL

    return sorted(cells, key=badness)


def headline(
    verdict: Verdict, cells: Sequence[Cell], failing_new: Sequence[str], moved: Sequence[str]
) -> str:
    change = f"the {joined(moved)} changed" if moved else "nothing in the manifest changed"
    return f"{VERDICT_WORDS[verdict]}: {_finding(verdict, cells, failing_new)}; {change}"


def _finding(verdict: Verdict, cells: Sequence[Cell], failing_new: Sequence[str]) -> str:
    stopping = "regressed" if verdict == "block" else "inconclusive"
    worst = next((cell for cell in worst_first(cells) if cell.status == stopping), None)
    if worst is None and failing_new:
        return f"{count(len(failing_new), 'new critical or replay case')} failed"
    if verdict == "pass":
        total = next(cell for cell in cells if cell.slice == ALL and cell.cases)
        trend = "" if total.dimension == "latency" else f" and the total {_trend(total, ' points')}"
        return f"no slice regressed{trend}"
    if worst is None:
        return "no case is in both runs"
    where = "overall" if worst.slice == ALL else f"on {worst.slice}"
    if worst.cause == "wall":
        return _wall_breach(worst, where)
    if worst.cause == "untrusted":
        return f"the {worst.dimension} judge is not trusted"
    if worst.cause == "reworded":
        return f"every case was reworded {where}, so none can be compared"
    if worst.cause in _GAPS:
        return f"too many {worst.dimension} samples are errors or unscored {where}"
    total = next(cell for cell in cells if (cell.slice, cell.dimension) == (ALL, worst.dimension))
    fall = f"{worst.dimension} {_trend(worst, ' points')} {where}"
    if worst.cause == "unproven":
        return f"{fall}, which could still be noise"
    return fall if worst is total else f"{fall} while the total {_trend(total)}"


def _trend(cell: Cell, unit: str = "") -> str:
    points = abs(cell.delta or 0) * 100
    shown = f"{points:.0f}" if points >= 10 else f"{round(points, 1):g}"
    if shown == "0":
        return "did not move"
    unit = unit.removesuffix("s") if shown == "1" else unit
    return f"{'rose' if (cell.delta or 0) > 0 else 'fell'} {shown}{unit}"


def _wall_breach(cell: Cell, where: str) -> str:
    value, wall = figure(cell.dimension, cell.against_wall), figure(cell.dimension, cell.wall)
    if cell.dimension == "latency":
        return f"p95 latency is {value} {where}, over its limit of {wall}"
    return f"safety is {value} {where}, under its wall of {wall}"


def explain(cell: Cell) -> str:
    """One sentence on why a cell has its status."""
    subject = f"{cell.dimension} on {cell.slice}"
    span = (
        f"from {figure(cell.dimension, cell.baseline)} to {figure(cell.dimension, cell.candidate)}"
    )
    moved = f"{span} ({cell.broken:,} broken, {cell.fixed:,} fixed)"
    past = f"{subject} fell {moved}, past its max_drop of {cell.max_drop or 0:g}"
    match cell.cause:
        case "drop":
            return f"{past}."
        case "unproven":
            return f"{past}, but rerun noise could do that (p = {p_figure(cell.p_value)})."
        case "underpowered":
            return f"{past}, but {FULL_DEPTH} repeats could not prove it. It needs more cases."
        case "gain":
            return f"{subject} rose {moved}."
        case "wall":
            return f"{_wall_breach(cell, f'on {cell.slice}')}."
        case "missing":
            return (
                f"{subject}: {cell.missing_share:.1%} of one side's samples are errors or "
                f"unscored, over the limit of {MOST_MISSING:.0%}."
            )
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
    if cell.dimension == "latency":
        limit = "No limit is set" if cell.wall is None else f"Its limit is {cell.wall:,.0f} ms"
        return f"p95 {subject} went {span}. {limit} (p95_ms)."
    return f"{subject} went {moved}. Its max_drop is {cell.max_drop:g}."


def reasons(
    cells: Sequence[Cell],
    failing_new: Sequence[str],
    baseline: Run,
    candidate: Run,
    doubted: Sequence[JudgeNotice],
) -> list[str]:
    ordered = worst_first(cells)
    lines = _at_most([explain(cell) for cell in ordered if cell.status == "regressed"], "regressed")
    if failing_new:
        lines.append(f"New critical or replay cases mostly fail: {listing(failing_new)}.")
    open_cells = [cell for cell in ordered if cell.status == "inconclusive"]
    if lines:
        return lines
    lines = _at_most(
        [explain(cell) for cell in open_cells if cell.cause != "untrusted"], "inconclusive"
    )
    causes = {cell.cause for cell in open_cells}
    if "untrusted" in causes:
        lines += [_advice_on_judge(notice, baseline, candidate) for notice in doubted]
    if causes & _GAPS:
        lines += _advice_on_missing(baseline, candidate)
    if "unproven" in causes:
        lines.append(_advice_on_unproven(baseline, candidate))
    if "reworded" in causes or not (lines or any(cell.cases for cell in cells)):
        lines.append(
            "Cases are paired by id, variables and context. Pin a new baseline: "
            + _pin_command(baseline)
        )
    return lines


def _at_most(lines: list[str], status: str) -> list[str]:
    more = len(lines) - _MOST_REASONS_OF_A_KIND
    return lines if more <= 1 else [*lines[:-more], f"{more:,} more cells are {status}."]


def _advice_on_missing(baseline: Run, candidate: Run) -> list[str]:
    lines = []
    for run, next_step in ((candidate, "gate again"), (baseline, f"run: {_pin_command(baseline)}")):
        if run.errors or run.unscored:
            outcome = "error" if run.errors else "unscored"
            cause = (
                f' (mostly "{one_line(run.commonest_error, 200)}")' if run.commonest_error else ""
            )
            lines.append(
                f'"{run.target}" has {count(run.errors, "error")}{cause} and {run.unscored:,} '
                f'unscored. See "slicewatch samples {run.run} --outcome {outcome}", mend that, '
                f"then {next_step}"
            )
    return lines or [
        "Some samples have no latency, or no score under the current scorers. Fill in the "
        f"recorded files, then run: {_pin_command(baseline)}"
    ]


def _advice_on_judge(notice: JudgeNotice, baseline: Run, candidate: Run) -> str:
    calibrate = shlex.join(
        ["slicewatch", "calibrate", notice.judge, "--audit-set", notice.audit_set or "NAME"]
    )
    draw = f"slicewatch audit draw {candidate.run} --name NAME --dimension {notice.dimension}"
    again = shlex.join(
        ["slicewatch", "gate", candidate.suite, "--run", candidate.run, "--baseline", baseline.run]
    )
    state = f'The {notice.dimension} judge "{notice.judge}" is {notice.state}.'
    if notice.state == "retired":
        return f'{state} Write a better version, run "{calibrate}", and gate again.'
    first = f'Label an audit set ("{draw}"), run' if notice.state == "uncalibrated" else "Run"
    return (
        f'{state} {first} "{calibrate}", then decide again with no new call: "{again}". Or set '
        '"allow_uncalibrated: true" under "gate".'
    )


def _advice_on_unproven(baseline: Run, candidate: Run) -> str:
    more = (
        "Record more answers for each case"
        if "recorded" in (baseline.provider, candidate.provider)
        else f'Sample deeper, with "{_pin_command(baseline)} --repeats {FULL_DEPTH}" and then gate '
        f'with "--repeats {FULL_DEPTH}"'
    )
    return f'{more}; or set "rule: threshold" under "gate" to block on any drop past max_drop.'


def _pin_command(baseline: Run) -> str:
    return shlex.join(
        ["slicewatch", "baseline", "pin", baseline.suite, "--target", baseline.target]
    )
