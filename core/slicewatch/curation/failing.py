"""A run's failing cases, or a release's broken ones, and how each answer is wrong."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from slicewatch._util.bulk import batches
from slicewatch.model.curation import Mistake
from slicewatch.model.phrases import joined, one_line
from slicewatch.model.release import Release
from slicewatch.model.run import WORST_FIRST, Sample
from slicewatch.model.suite import Suite
from slicewatch.model.transcript import calls_in
from slicewatch.runs.browse import SampleReader
from slicewatch.scorers.grading import without_reasoning
from slicewatch.store import samples
from slicewatch.store.database import Store

_FEWEST_ALIKE = 3


@dataclass(frozen=True)
class Outcomes:
    suite: Suite
    #: A failing sample of each failing case.
    failing: Mapping[str, Sample]
    passing: set[str]
    #: What each case's answers call, on either side; and what only the baseline calls.
    tools: Mapping[str, set[str]]
    skipped: Mapping[str, set[str]]

    def kinds(self, cases: Iterable[str]) -> tuple[Mistake, ...]:
        """Largest first. A kind that too few share gives way to a broader one."""
        waiting, found = {case: self._kinds_of(case) for case in cases}, defaultdict(list)
        for case, titles in waiting.items():
            found[titles[0]].append(case)
        for title in [title for title, own in found.items() if len(own) < _FEWEST_ALIKE]:
            for case in found.pop(title):
                found[waiting[case][1]].append(case)
        kinds = (Mistake(title, tuple(own)) for title, own in found.items())
        return tuple(sorted(kinds, key=lambda each: -len(each.cases)))

    def _kinds_of(self, case: str) -> tuple[str, str]:
        sample = self.failing[case]
        said = one_line(without_reasoning(sample.output or ""), 70)
        if sample.error:
            return f"end in an error: {one_line(sample.error, 70)}", "end in an error"
        failed = [name for name, passed in sample.passes.items() if passed is False]
        broad = f"fail in {joined(failed)}" if failed else "score lower"
        if sample.truncated or not said:
            return ("are cut off" if sample.truncated else "are empty"), broad
        if skipped := self.skipped.get(case):
            return f"skip {joined(sorted(skipped))}", broad
        return f'answer "{said}"', broad


def outcomes_of(store: Store, run: str, release: Release | None) -> Outcomes:
    """In a release, a case that failed before too is neither broken nor passing."""
    reader, shares = SampleReader(store, run), _shares_failing(store, run)
    failing = {case for case, share in shares.items() if share >= 0.5}
    passing = shares.keys() - failing
    if release:
        failing = {each.case for each in release.changes if each.broken}
        failing |= {each.case for each in release.protected if each.state == "broken"}
        passing -= failing
    worst, tools = _read(reader, failing, passing)
    before: Mapping[str, set[str]] = {}
    if release and any(tools.values()):
        before = _read(SampleReader(store, release.baseline.run), set(), {*worst, *passing})[1]
    return Outcomes(
        reader.suite,
        {case: worst[case] for case in reader.suite.by_id if case in worst},
        passing,
        {case: before.get(case) or own for case, own in tools.items()},
        {case: own - tools[case] for case, own in before.items()},
    )


def _shares_failing(store: Store, run: str) -> dict[str, float]:
    """An error is a failure here. An unscored answer is not known to be either."""
    return {
        case: bad / known
        for case, own in samples.outcomes_by_case(store, run).items()
        if (known := own["passed"] + (bad := own["failed"] + own["error"]))
    }


def _read(
    reader: SampleReader, failing: set[str], passing: set[str]
) -> tuple[dict[str, Sample], dict[str, set[str]]]:
    worst: dict[str, Sample] = {}
    tools: defaultdict[str, set[str]] = defaultdict(set)
    for ids in batches(sorted((failing | passing) & reader.suite.by_id.keys())):
        for each in reader.of_cases(set(ids)):
            tools[each.case].update(call.name for call in calls_in(each.messages))
            if each.case in failing:
                worst[each.case] = min(worst.get(each.case, each), each, key=worst_first)
    return worst, dict(tools)


def worst_first(sample: Sample) -> tuple[int, int]:
    return WORST_FIRST.index(sample.outcome), sample.repeat
