"""The replay layer's rule: two sets of scores in, gaps and a verdict out. It reads no store."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

from slicewatch.decision.guards import breaches
from slicewatch.decision.tally import (
    MOST_MISSING,
    ROUNDING,
    SIGNIFICANCE,
    CaseTally,
    Tallies,
    cell_value,
)
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import scored_among
from slicewatch.model.gate_settings import GateSettings, Verdict
from slicewatch.model.replay import DriftKind, Gap, Selection
from slicewatch.model.suite import Suite
from slicewatch.stats.estimates import difference_interval, difference_test, mean
from slicewatch.stats.permutation import holm

FEWEST_TRACES = 10


@dataclass(frozen=True)
class Scores:
    """The golden cases, or the traces as cases, with what the candidate scored on them."""

    suite: Suite
    tallies: Tallies

    def of(self, name: str, dimension: str) -> dict[str, CaseTally]:
        by_case, cases = self.tallies.get(dimension, {}), self.suite.by_id
        return {
            case: by_case[case]
            for case in self.suite.counted_slices.get(name, ())
            if case in by_case and cases[case].counted_bucket == "production"
        }


def judge_gaps(
    offline: Scores,
    replay: Scores,
    settings: GateSettings,
    untrusted: Collection[str],
    backfill: Collection[str],
) -> list[Gap]:
    """`untrusted` are the dimensions whose judge may not decide."""
    measured = [
        _measure(offline, replay, name, dimension, settings)
        for name in dict.fromkeys([*offline.suite.slices, *replay.suite.slices])
        for dimension in scored_among(replay.tallies)
    ]
    raw = {at: gap.p_value for at, gap in enumerate(measured) if gap.p_value is not None}
    adjusted = dict(zip(raw, holm(list(raw.values())), strict=True))
    gaps = [
        _judged(replace(gap, p_value=adjusted.get(at)), untrusted)
        for at, gap in enumerate(measured)
    ]
    return [
        replace(gap, looks_like=_diagnose(gap, offline, replay, backfill))
        if gap.status == "regressed"
        else gap
        for gap in gaps
    ]


def with_walls(
    gaps: Sequence[Gap], replay: Scores, settings: GateSettings, untrusted: Collection[str]
) -> list[Gap]:
    """A wall needs no golden case to compare with, and no test."""
    found = {(gap.slice, gap.dimension): gap for gap in gaps}
    for name, dimension in product(replay.suite.slices, replay.tallies):
        traces, wall = replay.of(name, dimension).values(), settings.wall(name, dimension)
        value = cell_value(dimension, traces)
        is_counted = name == ALL or len(traces) >= FEWEST_TRACES
        if is_counted and dimension not in untrusted and breaches(dimension, value, wall):
            alone = Gap(
                slice=name,
                dimension=dimension,
                cases=0,
                traces=len(traces),
                offline=None,
                replay=value,
                gap=None,
            )
            gap = found.get((name, dimension), alone)
            found[name, dimension] = replace(gap, status="regressed", cause="wall", wall=wall)
    return list(found.values())


def verdict_on(gaps: Sequence[Gap], backfill: Collection[str], selection: Selection) -> Verdict:
    statuses = {gap.status for gap in gaps}
    if "regressed" in statuses:
        return "block"
    is_in_doubt = "inconclusive" in statuses or "ok" not in statuses
    return "hold" if backfill or is_in_doubt or selection.skips_the_prompt else "pass"


def _measure(
    offline: Scores, replay: Scores, name: str, dimension: str, settings: GateSettings
) -> Gap:
    traces = replay.of(name, dimension).values()
    then = [case.mean for case in offline.of(name, dimension).values() if case.values]
    now = [trace.mean for trace in traces if trace.values]
    gap = Gap(
        slice=name,
        dimension=dimension,
        cases=len(then),
        traces=len(now),
        offline=mean(then),
        replay=mean(now),
        gap=fmean(then) - fmean(now) if then and now else None,
        budget=settings.limit(name, "replay_gap"),
        status="too_few",
    )
    if len(traces) < FEWEST_TRACES or not then:
        return gap
    if len(traces) - len(now) > MOST_MISSING * len(traces) + ROUNDING:
        gap = replace(gap, status="inconclusive", cause="missing")
    if len(now) < FEWEST_TRACES:
        return gap
    return replace(
        gap,
        status=gap.status if gap.cause else "ok",
        interval=difference_interval(then, now),
        p_value=difference_test(then, now) if settings.rule == "test" else None,
    )


def _judged(gap: Gap, untrusted: Collection[str]) -> Gap:
    if gap.status != "too_few" and gap.dimension in untrusted:
        return replace(gap, status="inconclusive", cause="untrusted")
    if gap.interval is None or gap.budget is None or abs(gap.gap or 0) <= gap.budget + ROUNDING:
        return gap
    if gap.p_value is None or gap.p_value <= SIGNIFICANCE:
        return replace(gap, status="regressed", cause="gap")
    return replace(gap, cause=gap.cause or "noise")


def _diagnose(gap: Gap, offline: Scores, replay: Scores, backfill: Collection[str]) -> DriftKind:
    """Production drift if half the gap stays when traces meet only cases with the same tags."""
    then, now = (_by_tags(side, gap, _shared_keys(offline, replay)) for side in (offline, replay))
    like_for_like = sum(
        len(values) / gap.traces * (fmean(then[tags]) - fmean(values))
        for tags, values in now.items()
        if tags in then and set(backfill).isdisjoint(tags)
    )
    return "production" if like_for_like / (gap.gap or 1) >= 0.5 else "coverage"


def _shared_keys(*sides: Scores) -> set[str]:
    first, second = ({name.partition("=")[0] for name in side.suite.slices} for side in sides)
    return first & second


def _by_tags(side: Scores, gap: Gap, keys: set[str]) -> Mapping[tuple[str, ...], list[float]]:
    groups: dict[tuple[str, ...], list[float]] = {}
    for case, tally in side.of(gap.slice, gap.dimension).items():
        names = side.suite.slices_of(side.suite.by_id[case])
        if tally.values:
            tags = tuple(sorted(name for name in names if name.partition("=")[0] in keys))
            groups.setdefault(tags, []).append(tally.mean)
    return groups
