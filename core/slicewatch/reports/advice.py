"""The reasons for a stop, and for every hold the command or setting that ends it."""

import shlex
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Self

from slicewatch.decision.outcome import Outcome
from slicewatch.decision.ranking import worst_first
from slicewatch.model.depth import FULL_DEPTH
from slicewatch.model.edit import Edit
from slicewatch.model.judge_notice import JudgeNotice
from slicewatch.model.phrases import count, joined, listing, one_line
from slicewatch.model.run import Run
from slicewatch.reports import replay_wording
from slicewatch.reports.edit_wording import summary
from slicewatch.reports.wording import GAPS, explain, explain_protected, explain_silence
from slicewatch.store import releases
from slicewatch.store.database import Store

_MOST_REASONS_OF_A_KIND = 20
_MOST_UNEDITED_REASONS = 5


@dataclass(frozen=True)
class Named:
    """The suite and the baseline as the user's next command must name them."""

    suite: str
    #: None for the pinned one.
    baseline: str | None

    @classmethod
    def in_store(cls, store: Store, baseline: Run) -> Self:
        is_pinned = releases.pinned_run(store, baseline.suite) == baseline.run
        return cls(baseline.suite, None if is_pinned else baseline.run)


def reasons(outcome: Outcome, edits: Sequence[Edit]) -> list[str]:
    lines = []
    if outcome.unedited and outcome.unedited.holds:
        lines.append(f"Nobody has accepted: {summary([each for each in edits if each.is_open])}.")
        shown = outcome.unedited.reasons[:_MOST_UNEDITED_REASONS]
        lines += [f"Without these edits: {each}" for each in shown]
    of_replay = replay_wording.reasons(outcome.replay) if outcome.replay else []
    return [*lines, *_offline_reasons(outcome), *of_replay]


def remedies(
    outcome: Outcome,
    baseline: Run,
    candidate: Run,
    doubted: Sequence[JudgeNotice],
    cap: str | None,
    named: Named,
) -> list[str]:
    """`cap` names the cap that kept a redraw from being made, if one did."""
    lines = []
    if outcome.is_held_by_edits:
        lines.append(_advice_on_edits(named, cap))
    if outcome.offline_verdict == "hold":
        lines += _offline_remedies(outcome, baseline, candidate, doubted, cap)
    if outcome.replay:
        lines += replay_wording.remedies(outcome.replay, candidate.suite)
    return lines


def _offline_reasons(outcome: Outcome) -> list[str]:
    ordered, is_block = worst_first(outcome.cells), outcome.offline_verdict == "block"
    status = "regressed" if is_block else "inconclusive"
    cells = (explain(c) for c in ordered if c.status == status and c.cause != "untrusted")
    protected = [each for each in outcome.protected if each.state != "unanswered" or not is_block]
    lines = _at_most(list(dict.fromkeys(cells)), f"cells are {status}")
    lines += _at_most(list(map(explain_protected, protected)), "critical or replay cases stop it")
    if outcome.failing_new:
        lines.append(f"New critical or replay cases mostly fail: {listing(outcome.failing_new)}.")
    return lines + _at_most(list(map(explain_silence, outcome.silences)), "slices are so")


def _offline_remedies(
    outcome: Outcome,
    baseline: Run,
    candidate: Run,
    doubted: Sequence[JudgeNotice],
    cap: str | None,
) -> Iterator[str]:
    open_cells = [cell for cell in outcome.cells if cell.status == "inconclusive"]
    causes = {cell.cause for cell in open_cells} | {each.state for each in outcome.protected}
    if "untrusted" in causes:
        yield from (_advice_on_judge(notice, baseline, candidate) for notice in doubted)
    if causes & {*GAPS, "lost"}:
        yield from _advice_on_missing(baseline, candidate, causes)
    if causes & {"unproven", "unconfirmed"} and not outcome.failed_smoke:
        yield _advice_on_unproven(baseline, candidate, cap)
    if blind := [cell.dimension for cell in open_cells if cell.cause == "blind"]:
        yield (
            f'See why with "slicewatch samples {baseline.run} --outcome failed". Mend the '
            f"{joined(dict.fromkeys(blind))} scorer, its threshold or the expected answers, or "
            f"choose a baseline that passes some cases. Then run: {_pin_command(baseline)}"
        )
    if outcome.silences:
        yield (
            f'See the empty answers with "slicewatch samples {candidate.run}". Mend the target '
            'and gate again, or add a "task" scorer that says what an answer must hold.'
        )
    if not any(cell.cases for cell in outcome.cells) and not causes - {None}:
        yield (
            "Cases are paired by id, variables and context. Pin a new baseline: "
            + _pin_command(baseline)
        )


def _advice_on_edits(named: Named, cap: str | None) -> str:
    baseline = ["--baseline", named.baseline] if named.baseline else []
    accept = shlex.join(["slicewatch", "baseline", "accept", named.suite, *baseline])
    capped = f" The cap of {cap} kept some cases from being run." if cap else ""
    return (
        f'Undo the edits, or look them over and accept them with "{accept} --name NAME --reason '
        f'WHY", and gate again.{capped}'
    )


def _at_most(lines: list[str], rest: str) -> list[str]:
    more = len(lines) - _MOST_REASONS_OF_A_KIND
    return lines if more <= 1 else [*lines[:-more], f"{more:,} more {rest}."]


def _advice_on_missing(baseline: Run, candidate: Run, causes: Set[str | None]) -> list[str]:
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
    if not (candidate.errors or candidate.unscored) and causes & {"lost", "unanswered"}:
        lines.append(
            f'"{candidate.target}" returned no context where the baseline had one. Mend its '
            "retrieval and gate again. If that is meant, pin it: " + _pin_command(candidate)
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
