"""What a reader of a release should know, though it decided nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence

from slicewatch.decision.ranking import worst_first
from slicewatch.decision.rule import Outcome
from slicewatch.model.figures import signed
from slicewatch.model.phrases import count, dollars, joined, listing, one_line, when
from slicewatch.model.release import Cell, Earlier, Release
from slicewatch.model.run import Run
from slicewatch.model.suite import Suite
from slicewatch.releases import text
from slicewatch.releases.stops import VERDICT_WORDS, explain
from slicewatch.releases.text import interval_words

_MOST_IN_BRIEF = 12
_CAUTIONS = {
    "too_small": "Also too small to vouch for",
    "churn": "Also within churn",
    "underpowered": "Also too small to tell",
}


def on(release: Release, outcome: Outcome, baseline: Run, candidate: Run) -> Iterator[str]:
    if outcome.failed_smoke and candidate.partial:
        yield "Smoke failed, so the other cases were not called."
    yield from _on_edits(release)
    if release.replay:
        yield from text.replay_notes(release.replay)
    yield from (each.sentence for each in release.judges)
    yield from (text.explain_spot_check(e) for e in release.spot_checks if e.state == "covered")
    if settled := [
        cell for cell in release.cells if cell.reserve_cases and cell.status != "inconclusive"
    ]:
        names = (
            f"{cell.dimension} on {cell.slice} ({cell.reserve_cases:,})"
            for cell in worst_first(settled)
        )
        yield f"Cases from the reserve settled {listing(names, _MOST_IN_BRIEF)}."
    doubtful = (cell for cell in release.cells if cell.cause == "drop" or cell.cases_to_tell)
    if cell := next(filter(interval_words, worst_first(list(doubtful))), None):
        yield f"On {cell.slice}: {interval_words(cell)}"
    for each in release.overrules:
        why = one_line(each.reason, 200)
        yield f'{each.name} overruled a flagged answer to {each.case}: "{why}"'
    yield from _on_inputs(release, baseline, candidate)
    for side, run in (("baseline", baseline), ("candidate", candidate)):
        if run.errors or run.unscored:
            yield (
                f"The {side} has {count(run.errors, 'error')} and {run.unscored:,} unscored among "
                f"{count(run.samples, 'sample')}. They are no part of any value."
            )
    yield from _on_spending(release, candidate)


def cautions(cells: Sequence[Cell]) -> Iterator[str]:
    """The cells that fell past their limit and stop nothing. The worst of each kind in full."""
    for cause, also in _CAUTIONS.items():
        found = worst_first([c for c in cells if (c.status, c.cause) == ("ok", cause)])
        yield from map(explain, found[:1])
        if others := [_in_brief(cell) for cell in found[1:]]:
            yield f"{also}: {listing(others, _MOST_IN_BRIEF)}."


def _in_brief(cell: Cell) -> str:
    moved = f"; {cell.broken:,} broken, {cell.fixed:,} fixed" if cell.max_drop is not None else ""
    return f"{cell.dimension} on {cell.slice} ({signed(cell.dimension, cell.delta)}{moved})"


def on_earlier(earlier: Sequence[Earlier]) -> Iterator[str]:
    if earlier:
        tally = Counter(VERDICT_WORDS[each.verdict].lower() for each in earlier)
        verdicts = joined(f"{word} {count(times, 'time')}" for word, times in tally.items())
        last = earlier[0]
        yield (
            f"These very inputs were gated before, and {verdicts}. The last was {last.release} "
            f"({last.verdict}, {last.layer} layer) on {when(last.created_at)}."
        )


def on_lost_slices(earlier: Suite, suite: Suite) -> Iterator[str]:
    if lost := [name for name in earlier.slices if name not in suite.slices]:
        yield f"The suite has no case left of {listing(lost, 5)}, so that is no longer checked."


def _on_edits(release: Release) -> Iterator[str]:
    is_held = release.unedited and release.unedited.holds  # then the reasons name the open ones
    yield from text.edit_notes([e for e in release.edits if not (is_held and e.is_open)])
    if release.unedited and release.unedited.verdict == "pass":
        yield f"{'Smoke' if release.layer == 'smoke' else 'It'} passes without the edits too."


def _on_inputs(release: Release, baseline: Run, candidate: Run) -> Iterator[str]:
    if candidate.run == baseline.run:
        yield "Both sides are the same run, so nothing can differ."
    if release.changed_files is not None and release.moved:
        yield f"Beside the tracked inputs, {text.commit_words(release.changed_files)}."
    if candidate.variant:
        yield "The candidate used a trial prompt, not the suite's."
    if "judge" in release.moved and release.baseline.user == release.candidate.user:
        yield "The scorers changed, so both sides were scored with the candidate's."
    then, now = baseline.served_models, candidate.served_models
    if then and now and then != now and "model" not in release.moved:
        yield f"Another model answers under the same name: {joined(now)}, not {joined(then)}."
    if new := release.new_cases:
        yield f"{count(len(new), 'new or reworded case')}, not compared: {listing(new, 5)}."


def _on_spending(release: Release, candidate: Run) -> Iterator[str]:
    spent, parts = release.spent, []
    if spent.calls or spent.judge_calls:
        judged = f" and {count(spent.judge_calls, 'judge call')}" if spent.judge_calls else ""
        judged += f" of {count(spent.judge_tokens, 'token')}" if spent.judge_tokens else ""
        cost = f", for {dollars(spent.cost)}" if spent.cost else ""
        parts.append(f"This took {count(spent.calls, 'call')}{judged}{cost}.")
    if redrawn := len(release.candidate.depth.deeper):
        parts.append(f"The gate asked {count(redrawn, 'case')} again, to be sure.")
    if candidate.reused:
        parts.append(f"It reused {count(candidate.reused, 'answer')} from an earlier gate.")
    if parts:
        yield " ".join(parts)
