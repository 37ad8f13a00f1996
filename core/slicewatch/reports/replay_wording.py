"""A replay in words."""

from collections.abc import Iterator

from slicewatch.decision.gaps import FEWEST_TRACES
from slicewatch.decision.ranking import worst_gaps_first
from slicewatch.model.case import ALL
from slicewatch.model.phrases import count, listing
from slicewatch.model.release import Gap, Replay

_MOST_REASONS = 10
_DIAGNOSES = {
    "coverage": "This looks like coverage drift: traffic has another mix of slices than the "
    "golden set.",
    "production": "This looks like production drift: traces score otherwise than golden cases "
    "with the same tags.",
}


def finding(replay: Replay) -> str:
    """Why a replay stops a release."""
    worst = next(iter(worst_gaps_first(replay.cells)), None)
    if worst and worst.status == "regressed":
        where = "overall" if worst.slice == ALL else f"on {worst.slice}"
        side = "lower" if (worst.gap or 0) > 0 else "higher"
        return (
            f"{worst.dimension} is {abs(worst.gap or 0) * 100:.0f} points {side} in traffic than "
            f"offline {where}, which looks like {replay.looks_like} drift"
        )
    if replay.backfill:
        return f"the golden set is due for backfill on {listing(replay.backfill, 3)}"
    if not replay.n_traces:
        return f"there is no trace from the last {count(replay.window_days, 'day')}"
    if worst and worst.status == "inconclusive":
        return f"too many {worst.dimension} samples of the traces are errors or unscored"
    return "no slice has enough traces and production cases to compare"


def gap_word(gap: Gap) -> str:
    return "within noise" if gap.cause == "noise" else gap.status.replace("_", " ")


def explain_gap(gap: Gap) -> str:
    subject = f"{gap.dimension} on {gap.slice}"
    if gap.cause == "missing":
        return f"{subject}: over 5% of the replayed traces are errors or unscored."
    if gap.status == "too_few" or gap.offline is None or gap.replay is None:
        return (
            f"{subject} has {count(gap.traces, 'trace')} and {count(gap.cases, 'production case')}"
            f", and a comparison takes {FEWEST_TRACES} and 1."
        )
    scores = (
        f"{subject} is {gap.replay:.3f} on {count(gap.traces, 'trace')} and {gap.offline:.3f} on "
        f"{count(gap.cases, 'production case')}"
    )
    endings = {
        "gap": f", past its replay_gap of {gap.budget or 0:g}",
        "noise": ", a gap that sampling noise could make",
        "untrusted": ", by a judge that is not trusted",
    }
    return f"{scores}{endings.get(gap.cause or '', '')}."


def reasons(replay: Replay) -> list[str]:
    stopping = [gap for gap in worst_gaps_first(replay.cells) if gap.cause in ("gap", "missing")]
    lines = [explain_gap(gap) for gap in stopping[:_MOST_REASONS]]
    if replay.verdict == "block" and replay.looks_like:
        lines.append(_DIAGNOSES[replay.looks_like])
    return lines


def notes(replay: Replay) -> Iterator[str]:
    if not replay.n_traces:
        return
    sampled = replay.n_traces + replay.unusable < replay.available
    source = f"a stratified sample (seed {replay.seed}) of the {replay.available:,} " * sampled
    widest = "" if replay.max_gap is None else f" The widest gap is {replay.max_gap:.3f}."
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
