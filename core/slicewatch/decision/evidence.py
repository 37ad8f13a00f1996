"""All that the rule may know, put together from two runs' scores. It reads no store."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from slicewatch.decision.classes import classes_of
from slicewatch.decision.tally import CaseTally, Scoresheet, Tallies, mean_usage
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, scored_among
from slicewatch.model.gate_settings import ANCHOR_STEPS, GateSettings
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.release import CaseChange, ReserveDraw, Side, SpotCheck, Usage, UsageChange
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
class Reserve:
    #: The cases that both sides can be asked, in the order in which they are drawn.
    slices: Mapping[str, Sequence[str]]
    look: Look
    drawn: Set[str]
    classes: Mapping[str, str] = field(default_factory=dict)
    #: The traces that no scorer can score, and what `ReserveDraw` knows of them.
    unscorable: Set[str] = frozenset()
    alike: Set[str] = frozenset()
    differing: Set[str] = frozenset()
    labels: Sequence[CaseChange] = ()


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
    #: The rise that a measured dimension is allowed where no setting limits it.
    usual_rises: Mapping[str, float] = field(default_factory=dict)
    #: None unless the gate has opened it.
    reserve: Reserve | None = None
    #: True if there is one, but a cap or a finished run kept it shut.
    skips_reserve: bool = False
    spot_checks: Sequence[SpotCheck] = ()
    #: The cases whose task checks ask for nothing, so that even an empty answer passes.
    undemanding: Set[str] = frozenset()
    #: How many pieces of evidence like this one share its level, as an answer's fields do.
    alike: int = 1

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
    steps: int = 1,
) -> Evidence:
    """Only the candidate's cases count. The usual limits are those of so many `steps`."""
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
    usual = _usually_limited(settings, baseline.tallies[0], candidate.tallies[0])
    now, first = (
        Look(before, _with_limited_measures(after, slices, settings, usual), _drawn(have, depth))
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
        anchor=gather(
            anchor, candidate, settings.from_the_anchor(limited), doubted, None, ANCHOR_STEPS
        )
        if anchor
        else None,
        other_user=len(users := {baseline.side.user, candidate.side.user}) > 1 and "" not in users,
        label_dimension=graders.suite.label_dimension,
        classes={case: own for case, own in classes_of(graders.suite).items() if case in counted},
        undemanding=set(filter(graders.ignores_silence, drawn)),
        usual_rises={name: steps * (DIMENSIONS[name].usual_rise or 0) for name in usual},
    )


def reserve_of(
    baseline: Scored, candidate: Scored, draw: ReserveDraw, doubted: Sequence[JudgeNotice]
) -> Reserve:
    """A score by a judge who may not decide is as good as missing."""
    graders = candidate.sheet.graders
    suite, paired = graders.suite, paired_cases(graders.suite, baseline.asked)
    after = dict(candidate.tallies[0])
    for dimension, cases in _cases_judged_by(graders, doubted).items():
        after[dimension] = {
            case: replace(tally, values=[]) if case in cases else tally
            for case, tally in after.get(dimension, {}).items()
        }
    return Reserve(
        slices={
            name: [c for c in own if c in paired] for name, own in suite.counted_slices.items()
        },
        look=Look(baseline.tallies[0], after),
        drawn=draw.baseline.depth.deeper.keys() & draw.candidate.depth.deeper.keys(),
        classes=classes_of(suite),
        unscorable={case.id for case in suite.cases if case.needs_label},
        alike=set(draw.alike),
        differing=set(draw.differing),
        labels=draw.labels,
    )


def _usually_limited(settings: GateSettings, before: Tallies, after: Tallies) -> list[str]:
    """Latency; and cost where both sides have one, else tokens.

    What the baseline does not know has no limit. What only the candidate does not may hide a rise.
    """

    def known(name: str) -> list[list[CaseTally]]:
        return [[c for c in side.get(name, {}).values() if c.values] for side in (before, after)]

    if not settings.usual_limits:
        return []
    costs, tokens = known("cost"), known("tokens")
    is_priced = all(costs) and any(any(case.values) for side in costs for case in side)
    # A side that counts only its output would look thrifty beside one that counts both.
    counted = [{each is None for each in side[0].usage[:2]} for side in tokens if side]
    is_silent = not tokens[1] and bool(known("latency")[1])  # recorded answers have no figure
    are_alike = bool(tokens[0]) and (is_silent or (bool(tokens[1]) and counted[0] == counted[1]))
    spending = ["cost"] if is_priced else ["tokens"] * are_alike
    return ["latency"] * all(known("latency")) + spending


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
    tallies: Tallies,
    slices: Mapping[str, Sequence[str]],
    settings: GateSettings,
    usual: Sequence[str],
) -> Tallies:
    """A limit must not pass just because the candidate recorded no such figure."""
    limited = [n for n in MEASURED_DIMENSIONS if any(settings.has_limit(s, n) for s in slices)]
    unmeasured = {
        name: {case: CaseTally(samples=1) for members in slices.values() for case in members}
        for name in (*limited, *usual)
        if name not in tallies
    }
    kept = (
        name for name in tallies if name in (*limited, *usual) or not DIMENSIONS[name].needs_limit
    )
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
