"""A suite's four kinds of drift as they stand now, each against its baseline."""

from slicewatch.decision.ranking import worst_first, worst_gaps_first
from slicewatch.judges import roster
from slicewatch.model.drift import Light, State
from slicewatch.model.figures import signed
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.phrases import count, joined
from slicewatch.model.release import Release
from slicewatch.model.run import GitFilter
from slicewatch.releases.reviews import load_release
from slicewatch.runs.browse import get_run
from slicewatch.store import releases, versions
from slicewatch.store.database import Store
from slicewatch.traces.traffic import Coverage

_DOUBT_FIRST = ("retired", "stale", "uncalibrated", "trusted")


def lights(
    store: Store,
    covered: Coverage,
    judges: tuple[JudgeNotice, ...],
    last: Release | None,
    at: GitFilter,
) -> list[Light]:
    """`judges` are those of the suite's latest run, as they stand now."""
    found = releases.latest(store, covered.suite, ("replay",), at)
    replayed = load_release(store, found) if found else None
    return [
        _quality(last),
        _coverage(covered),
        _judge(store, judges, last),
        _production(store, last, replayed),
    ]


def _quality(release: Release | None) -> Light:
    if release is None or (release.layer, release.verdict) == ("smoke", "pass"):
        return Light("quality", "no data", "–", "no full release yet")
    worst = worst_first(release.cells)[0]
    crept = worst_first(release.creep)[:1] if worst.status != "regressed" else []
    cell = next(iter(crept), worst)
    # Replay has a light of its own.
    only_replay = release.replay and release.replay.verdict == release.verdict and not crept
    state: State = "steady" if release.verdict == "pass" or only_replay else "watch"
    state = "watch" if worst.status == "inconclusive" else state
    if crept or worst.status == "regressed" or (release.verdict == "block" and not only_replay):
        state = "drifting"
    asides = {
        "since the anchor": crept,
        "in smoke": release.layer == "smoke",
        "overridden": release.override,
    }
    where = [f"{cell.dimension} on {cell.slice}", *filter(asides.get, asides)]
    if state != "steady" and cell.status in ("ok", "improved") and not crept:
        where[0] = release.headline.partition(": ")[2].partition(";")[0]
    return Light("quality", state, signed(cell.dimension, cell.delta), ", ".join(where))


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
    own = [c for c in roster.calibrations_of(store, judge.judge) if c.judge_sha == judge.sha]
    own = [c for c in own if c.dimension == judge.dimension and c.state != "undecided"]
    # Another audit set is another question.
    history = [c.deciding for c in own if c.audit_set == own[0].audit_set]
    values = [(value, ends) for value, ends in history if value is not None]
    figure = f"{values[0][0]:.2f}" if values else "–"
    if judge.state != "trusted" or not values:
        state: State = "drifting" if judge.state == "retired" else "watch"
        return Light("judge", state, figure, f"{judge.judge} is {judge.state}")
    (latest, _), (first, ends) = values[0], values[-1]
    if ends and latest < ends.low:
        return Light("judge", "watch", figure, f"agreement of {judge.judge}, down from {first:.2f}")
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
    if worst.status != "ok":
        return Light("production", "watch", "–", "the last replay could not decide")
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
