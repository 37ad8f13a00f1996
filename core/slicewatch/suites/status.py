"""How a golden set stands: each case when it last ran, and the mix and sizes of its slices."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from slicewatch.jobs.lifecycle import run_with_true_status
from slicewatch.model.actor import reads
from slicewatch.model.case import Case
from slicewatch.model.run import ACTIVE, IN_GIT, PENDING, WORST_FIRST, Sample
from slicewatch.model.suite import Suite
from slicewatch.runs.browse import SampleReader
from slicewatch.store import runs, samples, suites
from slicewatch.store.database import Store
from slicewatch.store.samples import CaseResult
from slicewatch.store.schema.runs import RunRow
from slicewatch.suites.harmless import harmless

ANY, ARCHIVED, NEVER_RUN = "any", "archived", "never run"
STATUSES = ("passed", "failed", "error", "unscored", "running", NEVER_RUN)
ADVISED_MIX = {"production": 0.60, "adversarial": 0.15, "edge": 0.15, "replay": 0.10}


@dataclass(frozen=True)
class CaseStatus:
    word: str = NEVER_RUN
    run: str | None = None
    #: The mean task score over that run's repeats.
    score: float | None = None


@dataclass(frozen=True)
class BucketShare:
    bucket: str
    cases: int
    share: float
    advised: float


@dataclass(frozen=True)
class SliceSize:
    slice: str
    cases: int
    #: With fewer, one broken case alone is a drop past the slice's max_drop.
    needed: int

    @property
    def too_small(self) -> bool:
        return self.cases < self.needed


@reads
def statuses(store: Store, suite: Suite) -> dict[str, CaseStatus]:
    found: dict[str, CaseStatus] = {}
    for row in runs.newest_first(store, suite.name):
        if not (open_cases := suite.by_id.keys() - found.keys()):
            break
        asked = open_cases if row.plan.only is None else open_cases & set(row.plan.only)
        if asked and not (row.plan.variant or row.is_of_another_line):
            found |= _statuses_in(store, row, asked)
    return {case: found.get(case, CaseStatus()) for case in suite.by_id}


def _statuses_in(store: Store, run: RunRow, cases: set[str]) -> dict[str, CaseStatus]:
    if run_with_true_status(store, run).status in ACTIVE:
        planned = cases & suites.load(store, run.suite_version).by_id.keys()
        return dict.fromkeys(planned, CaseStatus("running", run.id))
    by_case: defaultdict[str, list[CaseResult]] = defaultdict(list)
    for result in samples.case_results(store, run.id, cases):
        by_case[result.case_id].append(result)
    return {case: _status(run.id, results) for case, results in by_case.items()}


def find_cases(
    suite: Suite, found: dict[str, CaseStatus], *, text: str, slice: str, bucket: str, status: str
) -> list[Case]:
    """`bucket` and `status` may be ANY."""
    return [
        case
        for case in (suite.archived if status == ARCHIVED else suite.cases)
        if slice in suite.slices_of(case)
        and bucket in (ANY, case.counted_bucket)
        and (status in (ANY, ARCHIVED) or status == found[case.id].word)
        and case.mentions(text)
    ]


def summary(found: dict[str, CaseStatus]) -> dict[str, int]:
    counts = Counter(status.word for status in found.values())
    return {word: counts[word] for word in STATUSES if counts[word]}


@reads
def telling_samples(store: Store, run: str, cases: set[str]) -> dict[str, Sample]:
    """For each case, the repeat that gave it its status."""
    found = SampleReader(store, run).of_cases(cases)
    best_first = sorted(
        found, key=lambda each: (WORST_FIRST.index(each.outcome), each.repeat), reverse=True
    )
    return {sample.case: sample for sample in best_first}


@reads
def edited_since(store: Store, suite: Suite, case_id: str, run: str) -> bool:
    """Whether a result is of an older prompt, case or scorer."""
    return _is_edited(suite, as_it_was(store, run), case_id)


@reads
def outdated(store: Store, suite: Suite, found: dict[str, CaseStatus]) -> set[str]:
    """The cases that were edited since their last run. It reads each run once."""
    edited: set[str] = set()
    for run in {each.run for each in found.values() if each.run}:
        then = as_it_was(store, run)
        ran = (case for case, each in found.items() if each.run == run)
        edited.update(case for case in ran if _is_edited(suite, then, case))
    return edited


def as_it_was(store: Store, run: str) -> Suite:
    """A run's suite, to hold against the stored one. A server keeps that without its code."""
    row = runs.get(store, run)
    then = suites.load(store, row.suite_version)
    is_stripped = row.plan.is_foreign and suites.get(store, row.suite).path == IN_GIT
    return harmless(then) if is_stripped else then


def _is_edited(suite: Suite, then: Suite, case_id: str) -> bool:
    now, before = ((each.definition.prompt, each.definition.scoring) for each in (suite, then))
    return now != before or not suite.by_id[case_id].is_scored_as(then.by_id[case_id])


def _status(run: str, results: list[CaseResult]) -> CaseStatus:
    outcomes = {"unscored" if each.outcome == PENDING else each.outcome for each in results}
    scored = sum(each.scored for each in results)
    score = sum(each.score_sum or 0 for each in results) / scored if scored else None
    return CaseStatus(min(outcomes, key=WORST_FIRST.index), run, score)


def bucket_mix(suite: Suite) -> list[BucketShare]:
    counts = Counter(case.counted_bucket for case in suite.cases)
    return [
        BucketShare(bucket, counts[bucket], counts[bucket] / max(1, len(suite.cases)), advised)
        for bucket, advised in ADVISED_MIX.items()
    ]


def slice_sizes(suite: Suite) -> list[SliceSize]:
    sizes = []
    for name, cases in suite.counted_slices.items():
        allowed = suite.definition.gate.allowed_drop(name, "task")
        sizes.append(
            SliceSize(name, len(cases), math.ceil(round(1 / allowed, 6)) if allowed else 1)
        )
    return sizes
