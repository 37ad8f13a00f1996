"""Four kinds of drift over time, as series that a chart or a spreadsheet can show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, get_args

from slicewatch.judges import roster
from slicewatch.judges.calibration import Calibration
from slicewatch.model.actor import reads
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, in_order
from slicewatch.model.hashing import moved_between
from slicewatch.model.live import ERRORS, MEASURES, Fall
from slicewatch.model.run import ON_THE_MAIN_LINE, GitFilter
from slicewatch.model.suite import Suite
from slicewatch.monitoring import live_view
from slicewatch.runs.browse import check_choice
from slicewatch.scorers.judge import Judge
from slicewatch.stats.estimates import wilson_interval
from slicewatch.store import cells, live, standing, traces
from slicewatch.store.cells import Decided
from slicewatch.store.database import Store
from slicewatch.traces import feedback
from slicewatch.traces.traffic import FEW_GOLDENS, MUCH_TRAFFIC, coverage, days_ago, slices_of

SeriesKind = Literal["quality", "coverage", "judge", "production"]
KINDS: tuple[SeriesKind, ...] = get_args(SeriesKind)
_GRAVITY = {
    **dict.fromkeys(["regressed", "fallen", "backfill", "retired"], 2),
    **dict.fromkeys(["inconclusive", "undecided"], 1),
}
DEFAULT_DAYS = 30
_COVERAGE_POINTS = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Point:
    at: datetime
    value: float
    low: float | None
    high: float | None
    #: The baseline's score, the offline score, or the share of the golden set.
    reference: float | None = None
    floor: float | None = None
    ceiling: float | None = None
    status: str
    release: str | None = None
    #: What changed since the point before.
    moved: tuple[str, ...] = ()
    branch: str | None = None
    commit: str | None = None
    target: str | None = None
    layer: str | None = None


@dataclass(frozen=True, kw_only=True)
class Series:
    kind: SeriesKind
    #: A slice, or a judge.
    name: str
    dimension: str | None
    points: tuple[Point, ...]
    #: True for the days of production's own answers, and False for gates and calibrations.
    is_live: bool = False

    @property
    def title(self) -> str:
        name = self.dimension or ""
        if self.is_live and name in MEASURES:
            return "Errors and no answer" if name == ERRORS else f"Typical {name}"
        return DIMENSIONS[name].title if name else ""

    @property
    def latest(self) -> list[Point]:
        """Of each target, the gravest first."""
        by_target = {point.target: point for point in self.points}
        return sorted(by_target.values(), key=lambda p: (_GRAVITY.get(p.status, 0), p.at))[::-1]

    @property
    def badness(self) -> tuple[int, int, bool, float]:
        """By how it stands now, then by how bad it has been, then by its loss. Flat lines last."""
        last = self.latest[0]
        reference = self.points[0].value if last.reference is None else last.reference
        loss = last.value - reference if self.kind == "coverage" else reference - last.value
        if self.is_live and self.dimension in MEASURES:
            loss = -1
        elif self.dimension in MEASURED_DIMENSIONS:
            loss = last.value / last.ceiling - 1 if last.ceiling else -1
        gravity = [_GRAVITY.get(point.status, 0) for point in self.points]
        has_moved = any(point.value != reference for point in self.points)
        return gravity[-1], max(gravity), has_moved or loss > 0, loss


LightState = Literal["steady", "watch", "drifting", "no data"]


@dataclass(frozen=True)
class Light:
    kind: SeriesKind
    state: LightState
    figure: str
    detail: str


@reads
def series(
    store: Store,
    suite: Suite,
    kind: str,
    days: int = DEFAULT_DAYS,
    dimension: str | None = None,
    tag: str | None = None,
    at: GitFilter = ON_THE_MAIN_LINE,
) -> list[Series]:
    """The worst first. `tag` is a key, or one slice."""
    check_choice("kind", kind, KINDS)
    if dimension is not None:
        check_choice("dimension", dimension, dimensions_of(store, suite))
    if kind == "judge":
        found = [s for s in _agreement(store, suite, days) if dimension in (None, s.dimension)]
    elif kind == "coverage":
        found = list(_shares(store, suite, days))
    else:
        counting = {each.line.id for each in standing.by_run(store, suite.name, at).values()}
        decided = [e for e in cells.decided(store, suite.name, at) if e.release in counting]
        of: SeriesKind = "quality" if kind == "quality" else "production"
        found = list(_scores(store, decided, of, dimension, days_ago(days)))
        if kind == "production":
            found += [s for s in _live(store, suite.name, days) if dimension in (None, s.dimension)]
    if tag and kind != "judge":
        found = [each for each in found if tag in (each.name, each.name.partition("=")[0])]
    return sorted(found, key=lambda each: each.badness, reverse=True)


@reads
def dimensions_of(store: Store, suite: Suite) -> list[str]:
    """With the metrics that it has had."""
    own = [*suite.definition.metrics, *cells.dimensions(store, suite.name)]
    return in_order([*DIMENSIONS, *own, ERRORS, *feedback.names_of(store, suite.name)])


def judge_names(suite: Suite) -> set[str]:
    return {each.judge for each in suite.every_scorer() if isinstance(each, Judge)}


def _scores(
    store: Store, decided: list[Decided], kind: SeriesKind, dimension: str | None, since: datetime
) -> Iterator[Series]:
    """What moved is told from all of them, so that it is the same in any period."""
    decided = [each for each in decided if kind == "quality" or each.layer == "replay"]
    dated: dict[str, tuple[Decided, tuple[str, ...]]] = {}
    last_of: dict[str, Decided] = {}
    for before, now in zip([*decided[:1], *decided], decided, strict=False):
        if now.created_at >= since:
            dated[now.release] = now, _moved(last_of.get(now.target, before), now)
        last_of[now.target] = now
    points: dict[tuple[str, str], list[Point]] = {}
    for cell in cells.of_releases(store, dated, kind, dimension):
        if cell.value is not None:
            release, moved = dated[cell.release]
            points.setdefault((cell.slice, cell.dimension), []).append(
                Point(
                    at=release.created_at,
                    branch=release.branch,
                    commit=release.commit,
                    target=release.target,
                    layer=release.layer,
                    value=cell.value,
                    low=cell.low,
                    high=cell.high,
                    reference=cell.reference,
                    floor=cell.floor,
                    ceiling=cell.ceiling,
                    status=cell.status,
                    release=cell.release,
                    moved=moved,
                )
            )
    for (name, of), found in sorted(points.items()):
        ordered = tuple(sorted(found, key=lambda point: point.at))
        yield Series(kind=kind, name=name, dimension=of, points=ordered)


def _live(store: Store, suite: str, days: int) -> Iterator[Series]:
    falls = live.falls_of(store, suite)
    for name, dimension, levels in live_view.by_day(store, suite, days):
        own = [each for each in falls if (each.slice, each.dimension) == (name, dimension)]
        points = tuple(_live_point(at, found, own) for at, found in levels)
        yield Series(kind="production", name=name, dimension=dimension, points=points, is_live=True)


def _live_point(at: datetime, found: live_view.Level, falls: list[Fall]) -> Point:
    begun = [each for each in falls if each.since.date() <= at.date()]
    fall = next((e for e in begun if not e.ended_at or at.date() < e.ended_at.date()), None)
    return Point(
        at=at,
        value=found.value,
        low=found.low,
        high=found.high,
        reference=(fall or falls[-1]).before if falls else None,
        status="fallen" if fall else "ok",
        moved=tuple(e.came_in for e in begun if e.came_in and e.since.date() == at.date()),
        target="live traffic",
    )


def _moved(before: Decided, now: Decided) -> tuple[str, ...]:
    moved = moved_between(before.manifest, now.manifest)
    served = before.served_models, now.served_models
    swapped = all(served) and served[0] != served[1] and "model" not in moved
    return (*moved, *["served model"] * swapped)


def _shares(store: Store, suite: Suite, days: int) -> Iterator[Series]:
    since, step = days_ago(days), -(-days // _COVERAGE_POINTS)
    today = (since + timedelta(days)).date()
    totals, seen = Counter[date](), Counter[tuple[date, str]]()
    for day, labels, number in traces.daily_counts(store, suite.name, since):
        last_day = today - timedelta(max(0, (today - day).days) // step * step)
        totals[last_day] += number
        seen.update({(last_day, name): number for name in slices_of(suite, labels)})
    for each in coverage(store, suite, max(days, 90)).slices if totals else ():
        points = []
        for day, total in sorted(totals.items()):
            number = seen[day, each.slice]
            share, ends = number / total, wilson_interval(number, total)
            ceiling = MUCH_TRAFFIC if each.golden_share < FEW_GOLDENS else None
            due = each.backfill and (share > MUCH_TRAFFIC or day == max(totals))
            points.append(
                Point(
                    at=datetime.combine(day, time(12), UTC),
                    value=share,
                    low=ends.low,
                    high=ends.high,
                    reference=each.golden_share,
                    ceiling=ceiling,
                    status="backfill" if due else "ok",
                )
            )
        yield Series(kind="coverage", name=each.slice, dimension=None, points=tuple(points))


def _agreement(store: Store, suite: Suite, days: int) -> Iterator[Series]:
    since = days_ago(days)
    for judge in sorted({*suite.definition.judges, *judge_names(suite)}):
        recent = [
            each for each in roster.calibrations_of(store, judge)[::-1] if each.created_at >= since
        ]
        for dimension in sorted({each.dimension for each in recent}):
            own = [each for each in recent if each.dimension == dimension]
            if points := tuple(_calibration_points(own)):
                yield Series(kind="judge", name=judge, dimension=dimension, points=points)


def _calibration_points(oldest_first: list[Calibration]) -> Iterator[Point]:
    for before, each in zip([oldest_first[0], *oldest_first], oldest_first, strict=False):
        value, ends = each.deciding
        changes = {
            "judge": before.judge_sha != each.judge_sha,
            "audit set": before.audit_sha != each.audit_sha,
        }
        if value is not None:
            yield Point(
                at=each.created_at,
                value=value,
                low=ends.low if ends else None,
                high=ends.high if ends else None,
                floor=each.bar,
                status=each.state,
                moved=tuple(name for name, changed in changes.items() if changed),
            )
