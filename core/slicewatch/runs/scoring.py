"""The scoring step. It reads stored outputs and calls no target; remote judges may start early."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch._util.event_loop import all_of, wait_for
from slicewatch._util.texts import whole_characters
from slicewatch.model.batch import AT_ONCE
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.case import Case
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.environment import Environment
from slicewatch.model.run import IN_GIT, PENDING, SampleKey
from slicewatch.model.scorer import Answer, Scorer, ScoringContext
from slicewatch.model.transcript import CAPTURED, shown_in
from slicewatch.runs.masked import MASKED, Masker
from slicewatch.runs.plan import Plan
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.grading import Grade, foregone, grade, without_reasoning
from slicewatch.scorers.judge import BoundJudge, model_of
from slicewatch.scorers.tools import Tools
from slicewatch.store import jobs, providers, runs, samples
from slicewatch.store.caches import StoredEmbeddings, StoredJudgements
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import SampleRow
from slicewatch.targets.model import ModelTarget

_CASES_AT_ONCE = 500
# Slow scores are stored in small batches, so that little is lost and progress shows.
_SLOW_SAMPLES_AT_ONCE = 192

#: The details of a sample that its scores depend on.
SHOWN_TO_SCORERS = (
    *("context", "tool_calls", "recorded_scores", "messages"),
    *("unreadable", "unscored", "cut", "lacks_context", MASKED),
    *(CAPTURED, "sources", "prompt_is_context"),
)
Scores = dict[str, dict[str, Any]]
#: By case, repeat and dimension.
EarlyGrades = dict[tuple[str, int, str], Grade]
Missing = dict[SampleKey, list[str]]
Batch = Sequence[Mapping[str, Any]]
#: The judges' own work takes turns with the stopwatch, which would show in a quicker answer.
_SHORTEST_LATENCY_MS = 500
_MOST_AT_ONCE = 1_000
_SECONDS_BETWEEN_LOOKS = 0.05


async def score_pending(
    store: Store,
    run: str,
    graders: Graders,
    env: Environment,
    budget: Budget,
    go_on: Callable[[int], bool],
    early: EarlyGrades,
    masker: Masker,
) -> bool:
    """Scores a run's new samples. `go_on` hears of each batch, and can stop the rest."""
    cases = samples.cases_of(store, run, PENDING)
    async with Tools(env, StoredEmbeddings(store), StoredJudgements(store), budget) as tools:
        for batch in _batches(
            graders, cases, lambda ids: samples.of_cases(store, run, ids, PENDING)
        ):
            graded = await _score_all(
                batch, lambda row: list(graders.of(row.case_id)), graders, tools, early, masker
            )
            outcomes = [_settled(row, scores) for row, scores in zip(batch, graded, strict=True)]
            samples.add_scores(store, [row for each in graded for row in each.values()], outcomes)
            if not go_on(len(batch)):
                return False
    return True


def missing_scores(store: Store, run: str, graders: Graders, cases: Collection[str]) -> Missing:
    """What `graders` have yet to score of a run's outputs, or left unscored on an earlier try."""
    own, marks = graders_of(store, run), samples.marks(store, run)
    scored = {
        mark[:4]
        for mark in marks
        if mark.passed is not None or own.made(mark.case_id, mark.dimension, mark.ruler)
    }
    missing: Missing = {}
    for row in samples.measured(store, run):
        if row.case_id in cases and row.outcome != "error":
            for dimension, grader in graders.of(row.case_id).items():
                if (row.case_id, row.repeat, dimension, grader.sha) not in scored:
                    missing.setdefault((row.case_id, row.repeat), []).append(dimension)
    return missing


async def score_again(
    store: Store, run: str, graders: Graders, env: Environment, missing: Missing, budget: Budget
) -> None:
    """Scores a run's outputs with another run's graders. Its own scores stay as they are."""
    if env.folder.name == IN_GIT:  # these graders came in a bundle
        return
    store.actor.require("admin")  # a judge may have to be paid
    runs.with_answers(store, run)
    masker = Masker(graders.suite)

    def due(ids: list[str]) -> list[SampleRow]:
        return [
            row for row in samples.of_cases(store, run, ids) if (row.case_id, row.repeat) in missing
        ]

    async with Tools(env, StoredEmbeddings(store), StoredJudgements(store), budget) as tools:
        for batch in _batches(graders, {case for case, _ in missing}, due):
            graded = await _score_all(
                batch, lambda row: missing[row.case_id, row.repeat], graders, tools, {}, masker
            )
            samples.add_scores(store, [row for each in graded for row in each.values()], [])


def answer_of(
    case: Case,
    dimension: str,
    output: str,
    details: Mapping[str, Any],
    latency_ms: float | None = None,
    cost: float | None = None,
) -> Answer:
    captured = details.get(CAPTURED, [])
    lacks = details.get("lacks_context", False) and "context" not in details
    # An app that shows no retrieval is held to what its model was given.
    is_shown = details.get("prompt_is_context") and (lacks or not case.context)
    is_shown = is_shown and DIMENSIONS[dimension].needs_context
    plain = Answer(
        latency_ms=latency_ms,
        cost=cost,
        text=without_reasoning(output),
        dimension=dimension,
        expected=case.expected_in(dimension),
        rubric=case.rubric,
        context=shown_in(captured) if is_shown else tuple(details.get("context", case.context)),
        is_masked=MASKED in details,
        lacks_own_context=lacks and not is_shown,
        sources=details.get("sources", ()),
        captured=captured,
        variables=case.variables,
        recorded_scores=details.get("recorded_scores", {}),
        tool_calls=details.get("tool_calls", ()),
        unreadable=details.get("unreadable", ""),
        retrieved=tuple(details.get("context", ())),
    )
    if told := details.get("messages"):
        return plain.in_conversation(case.conversation or [], told, output)
    if plain.tool_calls and captured:  # no user has seen what was said in them
        return replace(plain.in_conversation([], captured, output), said_earlier=())
    return (
        replace(plain, steps=sum(t["role"] == "assistant" for t in captured)) if captured else plain
    )


def outcome_of(verdicts: Sequence[bool | None]) -> str:
    """Of an answer, from its verdict in each dimension."""
    return "failed" if False in verdicts else "passed" if verdicts and all(verdicts) else "unscored"


def _batches(
    graders: Graders, cases: Collection[str], due: Callable[[list[str]], list[SampleRow]]
) -> Iterator[list[SampleRow]]:
    if graders.bindings.has_a_batched_judge:
        every = (row for ids in batches(sorted(cases), _CASES_AT_ONCE) for row in due(ids))
        yield from batches(every, AT_ONCE)
        return
    for ids in batches(sorted(cases), _CASES_AT_ONCE):
        rows = due(ids)
        yield from batches(rows, _SLOW_SAMPLES_AT_ONCE if _is_slow(graders, ids) else len(rows))


def _is_slow(graders: Graders, cases: Collection[str]) -> bool:
    checks = (
        check for case in cases for each in graders.of(case).values() for check in each.checks
    )
    return any(check.is_slow for check in checks)


async def _score_all(
    batch: Sequence[SampleRow],
    dimensions: Callable[[SampleRow], Sequence[str]],
    graders: Graders,
    tools: Tools,
    early: EarlyGrades,
    masker: Masker,
) -> list[Scores]:
    due = [(at, dimension) for at, row in enumerate(batch) for dimension in dimensions(row)]
    work = (_score(batch[at], dimension, graders, tools, early, masker) for at, dimension in due)
    if _is_slow(graders, {row.case_id for row in batch}):
        found = await all_of(work)
    else:
        found = [await each for each in work]  # a task for each would cost more than its check
    scores: list[Scores] = [{} for _ in batch]
    for (at, dimension), score in zip(due, found, strict=True):
        scores[at][dimension] = score
    return scores


async def _score(
    sample: SampleRow,
    dimension: str,
    graders: Graders,
    tools: Tools,
    early: EarlyGrades,
    masker: Masker,
) -> dict[str, Any]:
    case = graders.suite.by_id[sample.case_id]
    grader = graders.of(case.id)[dimension]
    key = case.id, sample.repeat, dimension
    graded = foregone(sample.truncated, sample.details) or early.get(key)
    if graded is None:
        said = masker.originals.get(key[:2]) or (sample.output or "", sample.details)
        answer = answer_of(case, dimension, *said, sample.latency_ms, sample.cost)
        graded = await grade(grader.checks, answer, tools)
    return {
        "run": sample.run,
        "case_id": case.id,
        "repeat": sample.repeat,
        "dimension": dimension,
        "ruler": grader.sha,
        "value": graded.value,
        "passed": graded.passed,
        "reason": masker.redacted(case.id, whole_characters(graded.reason)),
    }


def _settled(sample: SampleRow, scores: Scores) -> dict[str, Any]:
    return {
        "of_run": sample.run,
        "of_case": sample.case_id,
        "of_repeat": sample.repeat,
        "outcome": outcome_of([score["passed"] for score in scores.values()]),
        "task_score": scores["task"]["value"] if "task" in scores else None,
    }


@contextmanager
def judging_meanwhile(
    store: Store, plan: Plan, graders: Graders, budget: Budget, grades: EarlyGrades
) -> Iterator[Callable[[Batch], None]]:
    """Gives what takes each stored batch. The scoring step does whatever this leaves undone."""
    judges = _EarlyJudges(store, plan, graders, budget, grades)
    if not (plan.target.is_live and any(map(judges.is_elsewhere, plan.bindings.judges()))):
        yield lambda _: None
        return
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(copy_context().run, asyncio.run, judges.work())
        try:
            yield judges.waiting.put
        except BaseException:
            judges.must_stop = True
            raise
        finally:
            judges.is_last = True
    working.result()


class _EarlyJudges:
    def __init__(
        self, store: Store, plan: Plan, graders: Graders, budget: Budget, grades: EarlyGrades
    ) -> None:
        self._store, self._plan, self._graders = store, plan, graders
        self._budget, self._grades = budget, grades
        self.waiting: SimpleQueue[Batch] = SimpleQueue()
        self.is_last = self.must_stop = False
        self._shares_the_model = cache(self._shares_the_model_of)

    def is_elsewhere(self, check: Scorer) -> bool:
        """Whether it leaves this machine's cores and the target's server alone."""
        if not isinstance(check, BoundJudge):
            return not check.is_slow
        return not (check.spec.batch or check.spec.is_local or self._shares_the_model(check.sha))

    async def work(self) -> None:
        store, tasks = self._store, set[asyncio.Task[None]]()
        caches = StoredEmbeddings(store), StoredJudgements(store)
        async with Tools(self._plan.source.env, *caches, self._budget) as tools:
            try:
                while not self.must_stop and (not self.is_last or tasks or self.waiting.qsize()):
                    while self.waiting.qsize() and len(tasks) < _MOST_AT_ONCE:
                        due = self._due(self.waiting.get())
                        tasks |= {asyncio.create_task(self._grade(*each, tools)) for each in due}
                    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                    for task in [each for each in tasks if each.done()]:
                        tasks.remove(task)
                        task.result()
                    if self.is_last and jobs.is_cancelled(store):
                        return
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def _due(self, batch: Batch) -> Iterator[tuple[Mapping[str, Any], str]]:
        for sample in batch:
            if (sample["latency_ms"] or 0) >= _SHORTEST_LATENCY_MS and not foregone(
                sample["truncated"], sample["details"]
            ):
                for dimension, grader in self._graders.of(sample["case_id"]).items():
                    if grader.judges and all(map(self.is_elsewhere, grader.checks)):
                        yield sample, dimension

    async def _grade(self, sample: Mapping[str, Any], dimension: str, tools: Tools) -> None:
        case = self._graders.suite.by_id[sample["case_id"]]
        parts = (sample[name] for name in ("output", "details", "latency_ms", "cost"))
        answer = answer_of(case, dimension, *parts)
        checks = self._graders.of(case.id)[dimension].checks
        with suppress(CapReached):  # the sampling ends at the cap by itself
            self._grades[case.id, sample["repeat"], dimension] = await grade(checks, answer, tools)

    def _shares_the_model_of(self, sha: str) -> bool:
        spec = next(each.spec for each in self._plan.bindings.judges() if each.sha == sha)
        judge, target = model_of(spec).open(self._plan.source.env), self._plan.target
        return judge.competes_with(target if isinstance(target, ModelTarget) else None)


def score_with(
    store: Store, run: str, graders: Graders, cases: Collection[str], folder: Path, budget: Budget
) -> None:
    """Gives a run's answers the scores that `graders` have not given them yet."""
    if missing := missing_scores(store, run, graders, cases):
        store.actor.require("admin")
        env = providers.env(store, folder)
        graders.bindings.check(ScoringContext(env))
        wait_for(score_again(store, run, graders, env, missing, budget))
