"""Where a candidate stands, however often it was decided: for every page, report and alert."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slicewatch.model.actor import reads
from slicewatch.model.release import Review
from slicewatch.model.run import ANYWHERE, MAIN_LINE, GitFilter
from slicewatch.store import jobs, releases, reviews, suites
from slicewatch.store.database import Store
from slicewatch.store.releases import ReleaseLine
from slicewatch.store.schema.releases import BaselineRow

_GRAVEST_FIRST = ("block", "hold", "overridden", "pass")


@dataclass(frozen=True)
class Standing:
    """Of one run."""

    #: The decision that counts.
    line: ReleaseLine
    #: The latest of each, on any of its decisions. An override of a hold does not cover a block.
    override: Review | None
    review: Review | None

    @property
    def word(self) -> str:
        return "overridden" if self.override else self.line.verdict

    @property
    def gravity(self) -> int:
        return -_GRAVEST_FIRST.index(self.word)

    @property
    def is_stopped(self) -> bool:
        return self.word in ("block", "hold")


@reads
def by_run(store: Store, suite: str | None, at: GitFilter = ANYWHERE) -> dict[str, Standing]:
    """The newest candidate first. Deciding on an old one again does not make it new."""
    return _of_lines(store, releases.newest_first(store, suite, at=at))


@reads
def of_run(store: Store, run: str) -> Standing | None:
    return _of_lines(store, releases.newest_first(store, candidate_run=run)).get(run)


@reads
def of_targets(store: Store, suite: str, at: GitFilter) -> list[Standing]:
    """Each target's latest candidate, the gravest first. One target's pass says nothing of another.

    A model that the suite does not name is history once a later baseline has been pinned.
    """
    latest = _by_target(store, by_run(store, suite, at).values())
    named, pins = suites.current(store, suite).definition.targets, releases.pins(store, suite)
    current = [
        each
        for position, (target, each) in enumerate(latest.items())
        if target in named or not (position and pins) or each.line.created_at > pins[0].created_at
    ]
    return sorted(current, key=lambda each: -each.gravity)


def resolve_alerts(store: Store) -> None:
    """Those of scheduled gates whose target is stopped no more, whoever gated or overrode it."""
    from slicewatch.store import alerts  # its tables would slow the start of every run

    for alert in alerts.open_alerts(store):
        kind, _, subject = alert.cause.partition(" ")
        if kind == "gate":
            named: list[str] = json.loads(subject)
            suite, target, branch = [*named, MAIN_LINE][:3]
            last = _by_target(store, by_run(store, suite, GitFilter(branch)).values()).get(target)
            if last and not last.is_stopped:
                alerts.settle(store, alert.cause, None)


def _by_target(store: Store, newest_first: Iterable[Standing]) -> dict[str, Standing]:
    """A smoke pass answers only for a gate that asked for no more."""
    found: dict[str, Standing] = {}
    settled = set()
    for each in newest_first:
        line = each.line
        latest = found.setdefault(line.target, each)
        if line.target not in settled and (line.layer, line.verdict) != ("smoke", "pass"):
            settled.add(line.target)
            is_smoke = latest is not each and line.layer == "smoke"
            asked = jobs.gate_of(store, line.candidate_run) if is_smoke else None
            if not is_smoke or (asked and asked.layer != "smoke"):
                found[line.target] = each
    return found


def _of_lines(store: Store, newest_first: Sequence[ReleaseLine]) -> dict[str, Standing]:
    decided: dict[str, list[ReleaseLine]] = {}
    for line in sorted(newest_first, key=lambda each: each.run_at, reverse=True):
        decided.setdefault(line.candidate_run, []).append(line)
    by_id = {line.id: line for line in newest_first}
    said: dict[str, list[tuple[str, Review]]] = {}
    for row in reviews.of_releases(store, by_id):
        review = Review(row.kind, row.name, row.reason, row.created_at)  # type: ignore[arg-type]
        said.setdefault(by_id[row.release].candidate_run, []).append(
            (by_id[row.release].verdict, review)
        )
    return {run: _of(store, lines, said.get(run, [])[::-1]) for run, lines in decided.items()}


def _of(store: Store, lines: Sequence[ReleaseLine], said: Sequence[tuple[str, Review]]) -> Standing:
    """Both are newest first. `said` is each review with the verdict that it was given on."""
    *later, line = lines
    for each in reversed(later):
        if line.verdict == "pass" or _clears(store, each, line):
            line = each
    overrides = (
        review
        for verdict, review in said
        if review.kind == "override" and line.verdict in (verdict, "hold")
    )
    marks = (review for _, review in said if review.kind != "override")
    return Standing(line, next(overrides, None), next(marks, None))


def _clears(store: Store, later: ReleaseLine, stop: ReleaseLine) -> bool:
    """Any run passes against one that is as bad, or on a few of its cases."""
    if later.verdict == "block":
        return True
    if later.layer == "smoke" and stop.layer != "smoke":
        return False
    if later.baseline_run == stop.baseline_run:
        return True
    pinned = _pinned_then(releases.every_pin(store, later.suite), later)
    return not pinned or later.baseline_run in pinned


def _pinned_then(newest_first: Sequence[BaselineRow], line: ReleaseLine) -> list[str]:
    """The baselines of the main line and of its branch, when it was decided."""
    before = (pin for pin in reversed(newest_first) if pin.created_at <= line.created_at)
    latest = {pin.branch: pin.run for pin in before}
    return [latest[branch] for branch in (None, line.git_branch) if branch in latest]
