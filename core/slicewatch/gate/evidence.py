"""All that the rule may know, put together from two runs' scores. It reads no store."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from slicewatch.gate.release import Side
from slicewatch.runs.depth import Depth
from slicewatch.runs.judge_notice import JudgeNotice
from slicewatch.runs.rulers import Rulers
from slicewatch.runs.tally import CaseTally, Scoresheet, Tallies
from slicewatch.scoring.base import Dimension
from slicewatch.store.samples import SampleKey
from slicewatch.suites.gate_settings import GateSettings
from slicewatch.suites.suite import Suite

Pair = tuple[CaseTally, CaseTally]


@dataclass(frozen=True)
class Look:
    #: Holds paired cases only, scored with the candidate's rulers.
    baseline: Tallies
    candidate: Tallies
    #: The samples that the candidate has of each case, and the repeats that were asked for.
    drawn: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    _pairs: dict[tuple[Dimension, int], tuple[object, dict[str, Pair]]] = field(
        default_factory=dict
    )

    def pairs(self, dimension: Dimension, cases: Sequence[str]) -> dict[str, Pair]:
        """Remembered, since each figure of a cell starts from them."""
        if (dimension, id(cases)) not in self._pairs:
            self._pairs[dimension, id(cases)] = cases, self._pair(dimension, cases)
        return self._pairs[dimension, id(cases)][1]

    def _pair(self, dimension: Dimension, cases: Sequence[str]) -> dict[str, Pair]:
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
    untrusted: Mapping[Dimension, Set[str]]
    #: Every critical and replay case.
    protected: Set[str] = frozenset()
    #: Each side's repeats of a case, 1 for an empty answer that no task scorer looks at.
    empty: Mapping[str, tuple[Sequence[float], Sequence[float]]] = field(default_factory=dict)

    @property
    def looks(self) -> int:
        return 2 if any(self.redrawable) else 1


@dataclass(frozen=True)
class Scored:
    """One side of a release with its scores."""

    side: Side
    sheet: Scoresheet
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
    earlier: Suite,
    baseline: Scored,
    candidate: Scored,
    settings: GateSettings,
    doubted: Sequence[JudgeNotice],
    *,
    tested: bool,
) -> Evidence:
    """`earlier` is the suite as the baseline had it. Only the candidate's cases count."""
    rulers = candidate.sheet.rulers
    have = Counter(row.case_id for row in candidate.sheet.rows)
    drawn = set(have)
    unpaired = drawn - paired_cases(rulers.suite, earlier)
    new = [case for case in rulers.suite.cases if case.id in unpaired]
    slices = {
        name: inside
        for name, members in rulers.suite.slices.items()
        if (inside := [case for case in members if case in drawn])
    }
    now, first = (
        Look(before, _with_limited_latency(after, slices, settings), _drawn(have, depth))
        for before, after, depth in zip(
            baseline.tallies, candidate.tallies, candidate.depths, strict=True
        )
    )
    is_one_look = all(side.tallies[0] is side.tallies[1] for side in (baseline, candidate))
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
        untrusted=_cases_judged_by(rulers, doubted),
        protected={case.id for case in rulers.suite.cases if case.is_protected} & drawn,
        empty=_empty_answers(baseline, candidate),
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
            is_error = outcome == "error" and each.sheet.rulers.ignores_silence(case)
            if repeat < each.side.depth.of(case) and not (is_error and each is baseline):
                found[case][at].append(float(is_error or (case, repeat) in each.empty))
    return {case: sides for case, sides in found.items() if all(sides)}


def _with_limited_latency(
    tallies: Tallies, slices: Mapping[str, Sequence[str]], settings: GateSettings
) -> Tallies:
    """A latency limit must not pass just because the candidate recorded no latency."""
    if "latency" in tallies or not any(map(settings.limits_latency, slices)):
        return tallies
    untimed = {case: CaseTally(samples=1) for members in slices.values() for case in members}
    return {**tallies, "latency": untimed}


def _cases_judged_by(rulers: Rulers, doubted: Sequence[JudgeNotice]) -> dict[Dimension, set[str]]:
    cases: dict[Dimension, set[str]] = {}
    for notice in doubted:
        for case in rulers.suite.by_id:
            ruler = rulers.of(case).get(notice.dimension)
            if ruler and any(judge.sha == notice.sha for judge in ruler.judges):
                cases.setdefault(notice.dimension, set()).add(case)
    return cases
