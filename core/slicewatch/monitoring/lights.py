"""A suite's four kinds of drift as they stand now, each against its baseline."""

from slicewatch.decision.ranking import worst_first, worst_gaps_first
from slicewatch.execution.browse import get_run
from slicewatch.gate.decide import load_release
from slicewatch.judges import trust
from slicewatch.model.drift import Light, State
from slicewatch.model.git import GitFilter
from slicewatch.model.judge_notice import JudgeNotice
from slicewatch.model.phrases import count, joined
from slicewatch.model.release import Release
from slicewatch.model.traffic import Coverage
from slicewatch.reports.figures import signed
from slicewatch.store import releases, versions
from slicewatch.store.database import Store

_DOUBT_FIRST = ("retired", "stale", "uncalibrated", "trusted")


def lights(
    store: Store, covered: Coverage, judges: tuple[JudgeNotice, ...], at: GitFilter
) -> list[Light]:
    """`judges` are those of the suite's latest run, as they stand now."""
    full, replayed = (
        load_release(store, found)
        if (found := releases.latest(store, covered.suite, layers, at))
        else None
        for layers in (("full", "replay"), ("replay",))
    )
    return [
        _quality(full),
        _coverage(covered),
        _judge(store, judges, full),
        _production(store, full, replayed),
    ]


def _quality(release: Release | None) -> Light:
    if release is None:
        return Light("quality", "no data", "–", "no full release yet")
    worst = worst_first(release.cells)[0]
    if release.creep and worst.status != "regressed":
        crept = worst_first(release.creep)[0]
        where = f"{crept.dimension} on {crept.slice}, since the anchor"
        return Light("quality", "drifting", signed(crept.dimension, crept.delta), where)
    states: dict[str, State] = {"regressed": "drifting", "inconclusive": "watch"}
    state = states.get(worst.status, "steady")
    where = f"{worst.dimension} on {worst.slice}"
    return Light("quality", state, signed(worst.dimension, worst.delta), where)


def _coverage(covered: Coverage) -> Light:
    if not covered.traces:
        return Light("coverage", "no data", "–", f"no trace from the last {covered.days} days")
    if not covered.slices:
        return Light("coverage", "no data", "–", "neither cases nor traces have tags")
    worst = covered.slices[0]
    state: State = "drifting" if worst.backfill else "watch" if covered.overdue else "steady"
    detail = f"of traffic is {worst.slice}, and {worst.golden_share:.1%} of goldens"
    return Light("coverage", state, f"{worst.traffic_share:.1%}", detail)


def _judge(store: Store, judges: tuple[JudgeNotice, ...], release: Release | None) -> Light:
    if not judges:
        return Light("judge", "no data", "–", "no judge has scored this suite")
    judge = min(judges, key=lambda each: _DOUBT_FIRST.index(each.state))
    own = [c for c in trust.history(store, judge.judge) if c.judge_sha == judge.sha]
    history = [c.deciding for c in own if c.dimension == judge.dimension]
    values = [(value, ends) for value, ends in history if value is not None]
    figure = f"{values[0][0]:.2f}" if values else "–"
    if judge.state != "trusted" or not values:
        state: State = "drifting" if judge.state == "retired" else "watch"
        return Light("judge", state, figure, f"{judge.judge} is {judge.state}")
    (latest, _), (first, ends) = values[0], values[-1]
    if ends and latest < ends.low:
        return Light(
            "judge", "drifting", figure, f"agreement of {judge.judge}, down from {first:.2f}"
        )
    if release and "judge" in release.moved:
        return Light("judge", "watch", figure, "the scorers are not the baseline's")
    return Light("judge", "steady", figure, f"agreement of {judge.judge}")


def _production(store: Store, latest: Release | None, replayed: Release | None) -> Light:
    changes = _changes_behind(store, latest) if latest else []
    changed = f"{joined(changes)} changed" if changes else ""
    replay = replayed.replay if replayed else None
    if replay is None or replay.max_gap is None:
        return Light(
            "production", "watch" if changed else "no data", "–", changed or "no replay yet"
        )
    worst = worst_gaps_first(replay.cells)[0]
    if worst.status == "regressed":
        detail = "; ".join(filter(None, [f"replay gap on {worst.slice}", changed]))
        return Light("production", "drifting", signed("task", worst.gap or 0), detail)
    total = replay.cells[0]
    detail = "; ".join(
        filter(None, [f"replay gap over {count(replay.n_traces, 'trace')}", changed])
    )
    figure = signed("task", total.gap or 0)
    return Light("production", "watch" if changed else "steady", figure, detail)


def _changes_behind(store: Store, release: Release) -> list[str]:
    sides = release.baseline, release.candidate
    old, new = (versions.document(store, side.manifest.retrieval) for side in sides)
    changes = [f"the {part}" for part in ("index", "embedder") if old.get(part) != new.get(part)]
    then, now = (get_run(store, side.run).served_models for side in sides)
    swapped = then and now and then != now and "model" not in release.moved
    return [*changes, *["the model behind the name"] * bool(swapped)]
