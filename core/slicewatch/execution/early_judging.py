"""Asks remote judges about each answer while the target is still being sampled."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from queue import SimpleQueue
from typing import Any

from slicewatch.execution.plan import Plan
from slicewatch.execution.scoring import EarlyGrades, answer_of
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.scorer import Scorer
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.grading import foregone, grade
from slicewatch.scorers.judge import BoundJudge, model_of
from slicewatch.scorers.tools import Tools
from slicewatch.store import jobs
from slicewatch.store.caches import StoredEmbeddings, StoredJudgements
from slicewatch.store.database import Store
from slicewatch.targets.model import ModelTarget

Batch = Sequence[Mapping[str, Any]]
#: The judges' own work takes turns with the stopwatch, which would show in a quicker answer.
_SHORTEST_LATENCY_MS = 500
_MOST_AT_ONCE = 1_000
_SECONDS_BETWEEN_LOOKS = 0.05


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
        return not (check.spec.python or check.spec.is_local or self._shares_the_model(check.sha))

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
                    tools.keep_judgements()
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
