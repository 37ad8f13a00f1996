"""Judges a replay from its stored scores."""

from collections.abc import Sequence
from dataclasses import fields

from slicewatch.decision import gaps as rule
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.ranking import worst_gaps_first
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.release import Gap, Replay, Selection
from slicewatch.model.run import Depth
from slicewatch.runs.browse import suite_of
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.traces.traffic import coverage


def replay_now(
    store: Store, candidate: str, evidence: Evidence, doubted: Sequence[JudgeNotice]
) -> Replay:
    """With today's traffic deciding whether the candidate's golden set is due for backfill."""
    selected = runs.get(store, candidate).plan.replay
    if selected is None:
        raise InputError(f"No trace was replayed with {candidate}.", remedy("gate_replay"))
    backfill = coverage(store, suite_of(store, candidate)).due
    return _judge(store, candidate, Selection(**selected), backfill, evidence, doubted)


def judged(
    store: Store, candidate: str, past: Replay, evidence: Evidence, doubted: Sequence[JudgeNotice]
) -> Replay:
    """A past replay under the evidence's settings."""
    return _judge(store, candidate, past, past.backfill, evidence, doubted)


def _judge(
    store: Store,
    candidate: str,
    selection: Selection,
    backfill: Sequence[str],
    evidence: Evidence,
    doubted: Sequence[JudgeNotice],
) -> Replay:
    gaps: list[Gap] = []
    ids: tuple[str, ...] = ()
    if selection.run:
        graders = graders_of(store, selection.run)
        ids = tuple(graders.suite.by_id)
        tallies = scoresheet(store, selection.run, graders, graders.suite.by_id).tally(Depth(1))
        gaps = rule.judge_gaps(
            rule.Scores(suite_of(store, candidate), evidence.now.candidate),
            rule.Scores(graders.suite, tallies),
            evidence.settings,
            {notice.dimension for notice in doubted},
            backfill,
        )
    ranked = worst_gaps_first(gaps)
    worst = {gap.slice: gap for gap in reversed(ranked)}
    kinds = {gap.looks_like for gap in gaps} | {"coverage" if backfill else None}
    return Replay(
        **{each.name: getattr(selection, each.name) for each in fields(Selection)},
        verdict=rule.verdict_on(gaps, backfill),
        n_traces=len(ids),
        max_gap=max((abs(gap.gap or 0) for gap in gaps if gap.interval), default=None),
        looks_like="production"
        if "production" in kinds
        else "coverage"
        if kinds - {None}
        else None,
        backfill=tuple(backfill),
        offline_judge=runs.get(store, candidate).manifest["judge"],
        replay_judge=runs.get(store, selection.run).manifest["judge"] if selection.run else None,
        slices=tuple(worst[name] for name in dict.fromkeys(gap.slice for gap in gaps)),
        cells=tuple(gaps),
        trace_ids=ids,
    )
