"""Divides the cases and the calls, searches, and gates the winner on what the search never saw."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from slicewatch._util.texts import text_diff
from slicewatch.gate import layers
from slicewatch.improve.search import Search
from slicewatch.jobs.lifecycle import Work
from slicewatch.model.case import ALL, Case, derive_id
from slicewatch.model.errors import InputError, RunStopped
from slicewatch.model.figures import figure
from slicewatch.model.gate_settings import Verdict
from slicewatch.model.hashing import digest
from slicewatch.model.job import GateJob, ImproveJob
from slicewatch.model.phrases import count, listing
from slicewatch.model.release import Release
from slicewatch.model.run import JSON_FORMAT, Progress, Sample
from slicewatch.model.suite import Suite
from slicewatch.runs.asking import Asker
from slicewatch.runs.browse import SampleFilter, SampleReader, get_run, prompt_of
from slicewatch.runs.plan import Plan, SuiteSource, create_run, plan_run, replan
from slicewatch.runs.runner import run_plainly
from slicewatch.stats.sampling import stratified
from slicewatch.store import jobs, runs, samples
from slicewatch.store.database import Store

FEWEST_CASES, FEWEST_CALLS = 12, 40
#: The most of the calls that the gate's first look takes, and what is kept for its redraws.
_FOR_THE_GATE, _FOR_REDRAWS = 0.4, 0.15


@dataclass(frozen=True, kw_only=True)
class Improvement:
    job: str
    suite: str
    target: str
    prompt: str
    old_prompt: str
    #: The scores on the held-out cases.
    before: float | None
    after: float | None
    cases: int
    #: The gate's. Without a new prompt it is a hold.
    verdict: Verdict
    is_better: bool
    reason: str
    #: Each with its name, its cases, its two scores and its status.
    slices: list[dict[str, Any]]
    calls: int
    proposed: int
    unusable_replies: int
    #: Proposals that quoted a case or its expected answer.
    leaking: int
    #: The slices that no held-out case is in.
    unchecked: list[str]

    @property
    def diff(self) -> list[str]:
        return text_diff(self.old_prompt.splitlines(), self.prompt.splitlines())

    @property
    def lines(self) -> list[str]:
        then, now = (figure("task", each) for each in (self.before, self.after))
        cases = f"on {count(self.cases, 'case')} that the search never saw"
        word = {"block": "Refused", "hold": "Not proven", "pass": "No gain is shown"}[self.verdict]
        first = f"{'Better' if self.is_better else word}: from {then} to {now} {cases}."
        if self.prompt == self.old_prompt:
            first = f"No better prompt was found. The present one has {then} {cases}."
        dropped = f"{self.unusable_replies} unusable, {self.leaking} quoting cases"
        return [
            first,
            *[self.reason] * bool(self.reason),
            *[f"No held-out case is in {listing(self.unchecked, 5)}."] * bool(self.unchecked),
            f"It took {count(self.calls, 'call')}, for {count(self.proposed, 'proposal')} "
            f"({dropped}).",
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **asdict(self)}


class Parts(NamedTuple):
    teaching: list[str]
    judging: list[str]
    held_out: list[Case]
    #: For the search.
    calls: int


def divide(suite: Suite, calls: int) -> Parts:
    """Half of each kind of case is held out, by its hash, so that it is the same half each time."""
    families: defaultdict[str, list[Case]] = defaultdict(list)
    for case in suite.cases:
        asks = suite.by_id.get(case.family, case)
        families[derive_id(asks.variables, ())].append(case)
    if len(families) < FEWEST_CASES or calls < FEWEST_CALLS:
        raise InputError(
            f"It takes {FEWEST_CASES} or more different cases and {FEWEST_CALLS} or more calls. "
            f"There are {len(families):,} and {calls:,}."
        )
    ordered = sorted(families, key=lambda each: (families[each][0].slices, digest(each)))
    kinds = defaultdict(list)
    for each in ordered:
        kinds[families[each][0].slices].append(each)
    unseen, size = set[str](), 0
    for own in kinds.values():
        unseen.update(own[: (size + len(own) + 1) // 2 - (size + 1) // 2])
        size += len(own)
    unseen |= {each for each in ordered if any(case.is_protected for case in families[each])}
    seen = [families[each][0] for each in ordered if each not in unseen]
    if len(seen) < FEWEST_CASES // 2:
        raise InputError("Nearly every case is protected, and so held out. Add others.")
    held_out = _some(
        [c for e in ordered if e in unseen for c in families[e]], int(calls * _FOR_THE_GATE / 2)
    )
    left = calls - 2 * len(held_out) - int(min(calls * _FOR_REDRAWS, 4 * len(held_out)))
    judging = [each.id for each in _some(seen, min(len(seen) // 2, left // 4))]
    return Parts([each.id for each in seen if each.id not in judging], judging, held_out, left)


def _some(cases: Sequence[Case], most: int) -> list[Case]:
    """Protected ones first."""
    kept, rest = (
        [c for c in cases if c.is_protected][:most],
        [c for c in cases if not c.is_protected],
    )
    places = stratified([" ".join(each.slices) for each in rest], most - len(kept), 0)
    return [*kept, *(rest[at] for at in sorted(places))]


class Improver:
    def __init__(self, store: Store, source: SuiteSource, job: ImproveJob, work: Work) -> None:
        self._store, self._source, self._job, self._work = store, source, job, work
        self._known: dict[str, dict[str, Sample]] = defaultdict(dict)
        self._parts = divide(source.suite, job.calls)

    def run(self) -> Improvement:
        suite, job, parts = self._source.suite, self._job, self._parts
        start = suite.prompt_for(suite.target(job.target)).text
        writer = Asker.of(self._source, job.model, self._work.budget, self._store)
        self._search = search = Search(suite, start, self._answers, writer, parts.calls)
        try:
            for run in job.runs:
                self._finish(run)
            prompt = search.best(parts.teaching, parts.judging)
            release = self._gate(prompt, job.calls - search.calls) if prompt != start else None
            alone = self._alone(start) if release is None else None
        except RunStopped as stop:
            resumable = str(self._store.job)
            raise RunStopped(resumable, stop.reason, misconfigured=stop.misconfigured) from None
        scored = next(iter(suite.definition.scoring), "task")
        cells = [each for each in (release.cells if release else ()) if each.dimension == scored]
        total = next((each for each in cells if each.slice == ALL), None)
        as_it_is = get_run(self._store, alone).value(scored) if alone else None
        is_a_gain = bool(total and total.interval and total.interval.low > 0)
        verdict = release.verdict if release else "hold"
        checked = {name for case in parts.held_out for name in suite.slices_of(case)}
        shown = ("slice", "cases", "baseline", "candidate", "status")
        return Improvement(
            job=str(self._store.job),
            suite=suite.name,
            target=job.target,
            prompt=prompt,
            old_prompt=start,
            before=total.baseline if total else as_it_is,
            after=total.candidate if total else as_it_is,
            cases=total.cases if total else len(parts.held_out),
            verdict=verdict,
            is_better=is_a_gain and verdict == "pass",
            reason=release.headline if release else "",
            slices=[{name: getattr(each, name) for name in shown} for each in cells],
            calls=self._work.budget.spent.calls,
            proposed=search.proposed,
            unusable_replies=search.unusable,
            leaking=search.leaking,
            unchecked=[name for name in suite.slices if name not in checked] if release else [],
        )

    def _answers(self, prompt: str, cases: Sequence[str]) -> dict[str, Sample]:
        if new := [each for each in dict.fromkeys(cases) if each not in self._known[prompt]]:
            self._finish(run := self._new_run(prompt, new))
            if all((last := self._known[prompt][each]).error for each in new):
                runs.change(self._store, run, status="stopped")
                raise RunStopped(run, f"Every call failed. {last.error}", misconfigured=True)
        return self._known[prompt]

    def _alone(self, prompt: str) -> str:
        cases = [each.id for each in self._parts.held_out]
        if cases[0] not in self._known[prompt]:
            self._finish(self._new_run(prompt, cases))
        return self._job.runs[-1]

    def _new_run(self, prompt: str, cases: Sequence[str]) -> str:
        plan = plan_run(self._source, self._job.target, 1, cases=cases, prompt=prompt)
        self._keep(runs=[*self._job.runs, run := create_run(self._store, plan, "search")])
        return run

    def _finish(self, run: str) -> None:
        done, total = self._search.calls, self._parts.calls
        self._work.report(Progress.of_task("searching", self._job.target, done, total))
        if (row := runs.get(self._store, run)).status != "finished":
            run_plainly(self._store, run, replan(self._store, row), self._work.budget)
        reader = SampleReader(self._store, run)
        found = {each.case: each for each in reader.read(reader.keys(SampleFilter()))}
        self._known[prompt_of(self._store, run).text] |= found

    def _gate(self, prompt: str, calls: int) -> Release:
        """Both prompts are asked afresh, and the suite's reserve settles what is in doubt."""
        unseen = replace(self._source.suite, cases=tuple(self._parts.held_out))
        source = SuiteSource(unseen, self._source.env)
        plans = [plan_run(source, self._job.target, 1, prompt=each) for each in (None, prompt)]
        if not self._job.sides:
            self._keep(sides=[create_run(self._store, each, "search") for each in plans])
        before, after = self._job.sides
        budget = self._work.budget
        paid = sum(len(samples.keys(self._store, each)) for each in self._job.sides)
        budget.max_calls = budget.calls + calls - paid
        gate = GateJob(run=after, baseline=before, live_baseline=True, layer="full", reuse=False)

        def plan_of(run: str) -> Plan:
            return replan(self._store, runs.get(self._store, run))

        return layers.decided(self._store, gate, plan_of, budget, self._work.report)

    def _keep(self, **runs: list[str]) -> None:
        self._job = replace(self._job, **runs)  # type: ignore[arg-type]
        jobs.change(self._store, str(self._store.job), spec=vars(self._job))
