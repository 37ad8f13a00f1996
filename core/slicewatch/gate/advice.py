"""The reasons for a stop. Every hold names the command or setting that ends it."""

import shlex
from collections.abc import Sequence

from slicewatch.gate.outcome import Outcome
from slicewatch.gate.replay import wording as replay_wording
from slicewatch.gate.wording import GAPS, explain, worst_first
from slicewatch.phrases import count, listing, one_line
from slicewatch.runs.depth import FULL_DEPTH
from slicewatch.runs.judge_notice import JudgeNotice
from slicewatch.runs.results import Run

_MOST_REASONS_OF_A_KIND = 20


def reasons(
    outcome: Outcome,
    baseline: Run,
    candidate: Run,
    doubted: Sequence[JudgeNotice],
    cap: str | None,
) -> list[str]:
    """`cap` names the cap that kept a redraw from being made, if one did."""
    replay = outcome.replay
    of_replay = replay_wording.reasons(replay, candidate.suite) if replay else []
    return [*_offline_reasons(outcome, baseline, candidate, doubted, cap), *of_replay]


def _offline_reasons(
    outcome: Outcome,
    baseline: Run,
    candidate: Run,
    doubted: Sequence[JudgeNotice],
    cap: str | None,
) -> list[str]:
    cells, failing_new = outcome.cells, outcome.failing_new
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
    if causes & GAPS:
        lines += _advice_on_missing(baseline, candidate)
    if "unproven" in causes and not outcome.failed_smoke:
        lines.append(_advice_on_unproven(baseline, candidate, cap))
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
    label = f'Label an audit set if you have none ("{draw}"), run'
    first = label if notice.state == "uncalibrated" else "Run"
    return (
        f'{state} {first} "{calibrate}", then decide again with no new call: "{again}". Or set '
        '"allow_uncalibrated: true" under "gate".'
    )


def _advice_on_unproven(baseline: Run, candidate: Run, cap: str | None) -> str:
    gate = shlex.join(["slicewatch", "gate", candidate.suite, "--target", candidate.target])
    if cap:
        more = f"The cap of {cap} left no room for a redraw. Raise it and gate again"
    elif "recorded" in (baseline.provider, candidate.provider):
        more = "Record more answers for each case"
    elif baseline.repeats == 1:
        more = f'Pin a deeper baseline, with "{_pin_command(baseline)} --repeats {FULL_DEPTH}"'
    else:
        more = f'A finished run is not redrawn, so gate the target itself, with "{gate}"'
    return f'{more}; or set "rule: threshold" under "gate" to block on any drop past max_drop.'


def _pin_command(baseline: Run) -> str:
    return shlex.join(
        ["slicewatch", "baseline", "pin", baseline.suite, "--target", baseline.target]
    )
