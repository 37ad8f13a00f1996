"""All that the rule may know, put together from two runs' scores. It reads no store."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from slicewatch.decision.classes import classes_of
from slicewatch.decision.tally import CaseTally, Scoresheet, Tallies, mean_usage
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, scored_among
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.release import Side, Usage, UsageChange
from slicewatch.model.run import Depth, Measured, SampleKey
from slicewatch.model.suite import Suite
from slicewatch.scorers.graders import Graders

Pair = tuple[CaseTally, CaseTally]


@dataclass(frozen=True)
class Look:
    #: Holds paired cases only, scored with the candidate's graders.
    baseline: Tallies
    candidate: Tallies
    #: The samples that the candidate has of each case, and the repeats that were asked for.
    drawn: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    _pairs: dict[tuple[str, int], tuple[object, dict[str, Pair]]] = field(default_factory=dict)

    def pairs(self, dimension: str, cases: Sequence[str]) -> dict[str, Pair]:
        """Remembered, since each figure of a cell starts from them."""
        if (dimension, id(cases)) not in self._pairs:
            self._pairs[dimension, id(cases)] = cases, self._pair(dimension, cases)
        return self._pairs[dimension, id(cases)][1]

    def _pair(self, dimension: str, cases: Sequence[str]) -> dict[str, Pair]:
        before, after = self.baseline.get(dimension, {}), self.candidate.get(dimension, {})
        return {
            case: (before[case], after[case])
            for case in cases
            if case in before and case in after and before[case].values and after[case].values
        }


@dataclass(frozen=True)
class Evidence:
    slices: Mapping[str, Sequence[str]]
    #: Every sample, and those from before any redraw.
    now: Look
    first: Look
    #: Whether the gate could redraw the baseline, and the candidate.
    redrawable: tuple[bool, bool]
    settings: GateSettings
    #: False under `rule: threshold`, and between two deterministic targets.
    tested: bool
    #: Cases that the baseline had under the same id, but with other inputs.
    reworded: Set[str]
    #: New critical and replay cases, which must be shown to pass.
    must_pass: Set[str]
    #: For each dimension, the cases that a judge scored who may not decide.
    untrusted: Mapping[str, Set[str]]
    #: Every critical and replay case.
    protected: Set[str] = frozenset()
    #: Each side's repeats of a case, 1 for an empty answer that no task scorer looks at.
    empty: Mapping[str, tuple[Sequence[float], Sequence[float]]] = field(default_factory=dict)

    #: True if the gate drew its samples under `repeats: auto`.
    auto: bool = False
    #: The same candidate against the anchor, under `max_total_drop`.
    anchor: "Evidence | None" = None
    #: True if the sides talked with different users, so that no difference is the target's.
    other_user: bool = False
    #: Under a label scorer: its dimension, and each case's class.
    label_dimension: str | None = None
    classes: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def scored(self) -> list[str]:
        """The dimensions that scorers gave either side scores in."""
        return scored_among([*self.now.baseline, *self.now.candidate])

    @property
    def looks(self) -> int:
        return 2 if any(self.redrawable) else 1


@dataclass(frozen=True)
class Scored:
    """One side of a release with its scores."""

    side: Side
    sheet: Scoresheet
    #: The suite as this side's run had it.
    asked: Suite
    deterministic: bool
    #: The empty answers that no task scorer looks at.
    empty: Set[SampleKey] = frozenset()

    @property
    def depths(self) -> tuple[Depth, Depth]:
        """Of all its samples, and of the first look."""
        whole = self.side.depth
        return whole, Depth(self.side.first_look) if self.side.first_look else whole

    @cached_property
    def tallies(self) -> tuple[Tallies, Tallies]:
        overruled, (whole, first) = set(self.side.overruled), self.depths
        now = self.sheet.tally(whole, overruled)
        return now, now if first == whole else self.sheet.tally(first, overruled)


def paired_cases(suite: Suite, earlier: Suite) -> set[str]:
    return {
        case.id
        for case in suite.cases
        if case.id in earlier.by_id and case.asks_the_same_as(earlier.by_id[case.id])
    }


def gather(
    baseline: Scored,
    candidate: Scored,
    settings: GateSettings,
    doubted: Sequence[JudgeNotice],
    anchor: Scored | None = None,
) -> Evidence:
    """Only the candidate's cases count."""
    graders, earlier = candidate.sheet.graders, baseline.asked
    tested = settings.rule == "test" and not (baseline.deterministic and candidate.deterministic)
    have = Counter(row.case_id for row in candidate.sheet.rows)
    drawn = set(have)
    unpaired = drawn - paired_cases(graders.suite, earlier)
    new = [case for case in graders.suite.cases if case.id in unpaired]
    slices = {
        name: inside
        for name, members in graders.suite.slices.items()
        if (inside := [case for case in members if case in drawn])
    }
    now, first = (
        Look(before, _with_limited_measures(after, slices, settings), _drawn(have, depth))
        for before, after, depth in zip(
            baseline.tallies, candidate.tallies, candidate.depths, strict=True
        )
    )
    is_one_look = all(side.tallies[0] is side.tallies[1] for side in (baseline, candidate))
    limited = graders.suite.definition.limited_dimensions
    slices = graders.suite.without_repeats(slices) if slices else slices
    counted = set(slices.get(ALL, ()))
    return Evidence(
        slices=slices,
        now=now,
        first=now if is_one_look else first,
        redrawable=(
            tested and baseline.side.first_look is not None,
            tested and candidate.side.first_look is not None,
        ),
        settings=settings,
        tested=tested,
        reworded={case.id for case in new if case.id in earlier.by_id},
        must_pass={case.id for case in new if case.is_protected},
        untrusted=_cases_judged_by(graders, doubted),
        protected={case.id for case in graders.suite.cases if case.is_protected} & drawn,
        empty=_empty_answers(baseline, candidate),
        auto=tested and any(each.side.auto for each in (baseline, candidate)),
        anchor=gather(anchor, candidate, settings.from_the_anchor(limited), doubted)
        if anchor
        else None,
        other_user=len(users := {baseline.side.user, candidate.side.user}) > 1 and "" not in users,
        label_dimension=graders.suite.label_dimension,
        classes={case: own for case, own in classes_of(graders.suite).items() if case in counted},
    )


def _drawn(have: Mapping[str, int], depth: Depth) -> dict[str, tuple[int, int]]:
    return {case: (min(count, depth.of(case)), depth.of(case)) for case, count in have.items()}


def _empty_answers(
    baseline: Scored, candidate: Scored
) -> dict[str, tuple[list[float], list[float]]]:
    """An error of the candidate's counts as empty too, so that it can't help."""
    if not candidate.empty:
        return {}
    found: defaultdict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for at, each in enumerate((baseline, candidate)):
        for case, repeat, outcome, *_ in each.sheet.rows:
            is_error = outcome == "error" and each.sheet.graders.ignores_silence(case)
            if repeat < each.side.depth.of(case) and not (is_error and each is baseline):
                found[case][at].append(float(is_error or (case, repeat) in each.empty))
    return {case: sides for case, sides in found.items() if all(sides)}


def _with_limited_measures(
    tallies: Tallies, slices: Mapping[str, Sequence[str]], settings: GateSettings
) -> Tallies:
    """A limit must not pass just because the candidate recorded no such figure."""
    limited = [n for n in MEASURED_DIMENSIONS if any(settings.has_limit(s, n) for s in slices)]
    unmeasured = {
        name: {case: CaseTally(samples=1) for members in slices.values() for case in members}
        for name in limited
        if name not in tallies
    }
    kept = (name for name in tallies if name in limited or not DIMENSIONS[name].needs_limit)
    return {name: tallies[name] for name in kept} | unmeasured


def _cases_judged_by(graders: Graders, doubted: Sequence[JudgeNotice]) -> dict[str, set[str]]:
    cases: dict[str, set[str]] = {}
    for notice in doubted:
        for case in graders.suite.by_id:
            grader = graders.of(case).get(notice.dimension)
            if grader and any(judge.sha == notice.sha for judge in grader.judges):
                cases.setdefault(notice.dimension, set()).add(case)
    return cases


def usage_change(baseline: Scored, candidate: Scored) -> UsageChange | None:
    sides = baseline, candidate
    if all(row[-3:] == (None, None, None) for each in sides for row in each.sheet.rows):
        return None
    before, after = map(_answers, sides)
    if not (paired := before.keys() & after.keys()):
        return None
    then, now = (
        Usage(*mean_usage([mean_usage(side[case]) for case in sorted(paired)]))
        for side in (before, after)
    )
    return UsageChange(then, now)


def _answers(scored: Scored) -> dict[str, list[Measured]]:
    found = defaultdict(list)
    for row in scored.sheet.rows:
        if row.outcome != "error" and row.repeat < scored.side.depth.of(row.case_id):
            found[row.case_id].append(row)
    return found
