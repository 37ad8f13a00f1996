"""Where each suite stands: its deciding release, its four lights, and its first steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from slicewatch.decision.ranking import worst_first, worst_gaps_first
from slicewatch.judges import audit_set, roster
from slicewatch.judges.notices import with_judges
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import BUILT_IN_SCORES, DIMENSIONS, in_order
from slicewatch.model.figures import signed
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.live import shown
from slicewatch.model.phrases import count, joined
from slicewatch.model.release import Cell, Release
from slicewatch.model.run import ON_THE_MAIN_LINE, GitFilter, Run
from slicewatch.model.suite import Suite
from slicewatch.monitoring import live_view
from slicewatch.monitoring.drift import Light, LightState, judge_names
from slicewatch.releases.reviews import load_release
from slicewatch.runs.browse import get_run, list_runs
from slicewatch.store import audit_sets, releases, runs, suites, traces, versions
from slicewatch.store.database import Store
from slicewatch.store.standing import Standing, by_run, of_targets
from slicewatch.traces import incidents
from slicewatch.traces.incidents import Incident
from slicewatch.traces.traffic import Coverage, coverage

_DOUBT_FIRST = ("retired", "stale", "uncalibrated", "trusted")
_WORST_LIGHT_FIRST = ("drifting", "watch", "steady", "no data")
_RECENT = 8
#: Between an override and a pass.
_UNGATED = 2.5


def lights(
    store: Store,
    covered: Coverage,
    judges: tuple[JudgeNotice, ...],
    of_targets: Sequence[Release],
    candidates: Sequence[Standing],
) -> list[Light]:
    """`judges` are those of the suite's latest run, as they stand now."""
    current = {each.candidate.target for each in of_targets}
    replays = [each.line for each in candidates if each.line.layer == "replay"]
    latest = {line.target: line.id for line in reversed(replays) if line.target in current}
    replayed = [load_release(store, each) for each in latest.values()]
    last = next(iter(of_targets), None)
    by_loss = sorted(of_targets, key=_deepest_fall)
    qualities = [_quality(each, named=len(by_loss) > 1) for each in by_loss]
    of_replays = [_production(store, last, each) for each in replayed] or [_production(store, last)]
    return [
        _worst(qualities or [_quality(None, named=False)]),
        _coverage(covered),
        _judge(store, judges, last),
        _worst([*_of_live_traffic(store, covered.suite), *of_replays]),
    ]


def _of_live_traffic(store: Store, suite: str) -> list[Light]:
    found = live_view.summary(store, suite)
    if found.open:
        fall = found.open[-1]
        more = f", and {count(len(found.open) - 1, 'other fall')}" * bool(found.open[1:])
        detail = (
            f"{fall.dimension} on {fall.slice}, from {shown(fall.dimension, fall.before)}{more}"
        )
        return [Light("production", "drifting", shown(fall.dimension, fall.after), detail)]
    if (name := found.first_score) is None:
        return []
    total = found.levels[ALL][name]
    doubt = found.doubt
    detail = f"{name} over {count(total.scored, 'live trace')}" + (f"; {doubt}" if doubt else "")
    return [Light("production", "watch" if doubt else "steady", shown(name, total.value), detail)]


def _deepest_fall(release: Release) -> float:
    cell = _most_fallen(release)
    return (cell.delta or 0) if cell else 0


def _most_fallen(release: Release) -> Cell | None:
    scores = (c for c in release.cells if not DIMENSIONS[c.dimension].measures)
    return min(scores, key=lambda c: c.delta or 0, default=None)


def _worst(of_targets: Sequence[Light]) -> Light:
    return min(of_targets, key=lambda each: _WORST_LIGHT_FIRST.index(each.state))


def _quality(release: Release | None, *, named: bool) -> Light:
    if release is None or (release.layer, release.verdict) == ("smoke", "pass"):
        return Light("quality", "no data", "–", "no full release yet")
    worst = worst_first(release.cells)[0]
    if worst.status in ("ok", "improved"):  # a fall within its limit is still the one to see
        worst = _most_fallen(release) or worst
    crept = worst_first(release.creep)[:1] if worst.status != "regressed" else []
    cell = next(iter(crept), worst)
    # Replay has a light of its own. A headline names it only where nothing graver stops it.
    only_replay = " in replay" in release.headline.partition(":")[0] and not crept
    state: LightState = "steady" if release.verdict == "pass" or only_replay else "watch"
    state = "watch" if worst.status == "inconclusive" else state
    if crept or worst.status == "regressed" or (release.verdict == "block" and not only_replay):
        state = "drifting"
    asides = {
        "since the anchor": crept,
        "in smoke": release.layer == "smoke",
        "overridden": release.override,
        f"by {release.candidate.target}": named,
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
    state: LightState = "drifting" if worst.backfill else "watch" if covered.overdue else "steady"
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
        state: LightState = "drifting" if judge.state == "retired" else "watch"
        return Light("judge", state, figure, f"{judge.judge} is {judge.state}")
    (latest, _), (first, ends) = values[0], values[-1]
    if ends and latest < ends.low:
        return Light("judge", "watch", figure, f"agreement of {judge.judge}, down from {first:.2f}")
    if release and "judge" in release.moved:
        return Light("judge", "watch", figure, "the scorers are not the baseline's")
    return Light("judge", "steady", figure, f"agreement of {judge.judge}")


def _production(store: Store, latest: Release | None, replayed: Release | None = None) -> Light:
    changes = _changes_behind(store, latest) if latest else []
    changed = f"{joined(changes)} changed" if changes else ""
    replay = replayed.replay if replayed else None
    if replayed is None or replay is None or replay.max_gap is None:
        return Light(
            "production", "watch" if changed else "no data", "–", changed or "no replay yet"
        )
    worst = worst_gaps_first(replay.cells)[0]
    if worst.status == "regressed":
        where = f"replay gap on {worst.slice}, by {replayed.candidate.target}"
        detail = "; ".join(filter(None, [where, changed]))
        return Light("production", "drifting", signed("task", -(worst.gap or 0)), detail)
    if worst.status != "ok":
        return Light("production", "watch", "–", "the last replay could not decide")
    total = replay.cells[0]
    detail = "; ".join(
        filter(None, [f"replay gap over {count(replay.n_traces, 'trace')}", changed])
    )
    figure = signed("task", -(total.gap or 0))
    return Light("production", "watch" if changed else "steady", figure, detail)


def _changes_behind(store: Store, release: Release) -> list[str]:
    sides = release.baseline, release.candidate
    old, new = (versions.document(store, side.manifest.retrieval) for side in sides)
    changes = [f"the {part}" for part in ("index", "embedder") if old.get(part) != new.get(part)]
    then, now = (get_run(store, side.run).served_models for side in sides)
    swapped = then and now and then != now and "model" not in release.moved
    return [*changes, *["the model behind the name"] * bool(swapped)]


@dataclass(frozen=True)
class FirstStep:
    title: str
    done: bool
    #: What to do next, or why nothing is needed.
    advice: str
    page: str


def first_steps(store: Store, suite: Suite, judges: tuple[JudgeNotice, ...]) -> list[FirstStep]:
    return [
        _label(store, suite, judges),
        _calibrate(suite, judges),
        _gate(store, suite),
        _replay(store, suite),
    ]


def _label(store: Store, suite: Suite, judges: tuple[JudgeNotice, ...]) -> FirstStep:
    title = "Label a baseline"
    if releases.pinned_run(store, suite.name) is None:
        return FirstStep(title, False, "Run what is in production, and pin that run", "runs")
    if not judge_names(suite):
        return FirstStep(title, True, "Pinned, and the cases hold the right answers", "gate")
    own = (
        a for a in audit_sets.every(store) if a.run and runs.get(store, a.run).suite == suite.name
    )
    labelled = any(each.audit_set for each in judges) or any(
        audit_set.load(store, each.name).settled for each in own
    )
    advice = "Pinned and labelled" if labelled else "Draw an audit set from it, and label that"
    return FirstStep(title, labelled, advice, "labelling")


def _calibrate(suite: Suite, judges: tuple[JudgeNotice, ...]) -> FirstStep:
    title = "Calibrate a judge"
    if not judge_names(suite):
        return FirstStep(title, True, "Not needed while the suite uses no judge", "calibration")
    trusted = bool(judges) and all(each.state == "trusted" for each in judges)
    advice = "Its judges are trusted" if trusted else "Hold each judge against the labels"
    return FirstStep(title, trusted, advice, "calibration")


def _gate(store: Store, suite: Suite) -> FirstStep:
    title = "Warn, then block"
    if releases.latest(store, suite.name, ("full", "replay")) is None:
        return FirstStep(title, False, "Gate a candidate, at first in warn mode", "runs")
    if suite.definition.gate.mode == "warn":
        return FirstStep(title, False, "It warns. Review its stops, then let it block", "gate")
    return FirstStep(title, True, "The gate blocks bad releases", "gate")


def _replay(store: Store, suite: Suite) -> FirstStep:
    title = "Replay traffic"
    if runs.has_finished(store, suite.name, "replay"):
        return FirstStep(title, True, "Traces have been replayed", "traces")
    if traces.span_of(store, suite.name)[0]:
        return FirstStep(title, False, "Gate a candidate up to the replay layer", "runs")
    return FirstStep(title, False, "Import production traces", "traces")


@dataclass(frozen=True)
class Total:
    """One dimension of a release. It has no cell if it is not scored, and precision no total."""

    dimension: str
    total: Cell | None
    worst: Cell | None


@dataclass(frozen=True)
class SuiteSummary:
    suite: Suite
    baseline: Run | None
    #: Each target's latest candidate, the gravest first, and that one's release.
    targets: list[Standing]
    last: Release | None
    #: Its other recent candidates.
    history: list[Standing]
    #: Those of its latest candidates that are off the main line, and so move nothing here.
    on_branches: list[Standing]
    unfinished: list[Run]
    #: Those of its latest run, as they stand now.
    judges: tuple[JudgeNotice, ...]
    lights: list[Light]
    steps: list[FirstStep]
    coverage: Coverage
    overdue_incidents: list[Incident]

    @property
    def totals(self) -> list[Total]:
        totals = []
        decided = self.last.cells if self.last else ()
        for dimension in in_order([*BUILT_IN_SCORES, "latency", *(c.dimension for c in decided)]):
            cells = [cell for cell in decided if cell.dimension == dimension]
            total = next((cell for cell in cells if cell.slice == ALL), None)
            totals.append(Total(dimension, total, next(iter(worst_first(cells)), None)))
        return totals


@reads
def summaries(store: Store) -> list[SuiteSummary]:
    """Blocked suites first, and of those the latest."""
    found = [summary(store, suite.name) for suite in suites.readable(store)]
    found.sort(key=lambda each: each.last.created_at.timestamp() if each.last else 0, reverse=True)
    return sorted(found, key=lambda each: -each.targets[0].gravity if each.targets else _UNGATED)


@reads
def summary(store: Store, name: str, at: GitFilter = ON_THE_MAIN_LINE) -> SuiteSummary:
    targets, candidates = of_targets(store, name, at), [*by_run(store, name, at).values()]
    decided = [load_release(store, each.line.id) for each in targets[:_RECENT]]
    newest, pinned = [*by_run(store, name).values()][:3], releases.pinned_run(store, name)
    recent = list_runs(store, name, _RECENT)
    suite = suites.current(store, name)
    latest = runs.newest_first(store, name, 1, at)
    judges = with_judges(store, get_run(store, latest[0].id)).judges if latest else ()
    covered = coverage(store, suite)
    return SuiteSummary(
        judges=judges,
        suite=suite,
        lights=lights(store, covered, judges, decided, candidates),
        on_branches=[e for e in newest if not runs.get(store, e.line.candidate_run).main_line],
        steps=first_steps(store, suite, judges),
        coverage=covered,
        overdue_incidents=[i for i in incidents.of_suite(store, suite) if i.state == "overdue"],
        baseline=get_run(store, pinned) if pinned else None,
        targets=targets,
        last=next(iter(decided), None),
        history=[each for each in candidates[:_RECENT] if each not in targets],
        unfinished=[
            run
            for run in recent
            if run.status != "finished" or (run is recent[0] and run.standing != "finished")
        ],
    )
