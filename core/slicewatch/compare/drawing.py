"""Draws a comparison's entries at once, each on a thread, so that none waits for a slower one."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import partial

from slicewatch.compare.measures import measures_of
from slicewatch.decision.tally import SIGNIFICANCE
from slicewatch.model.budget import Budget
from slicewatch.model.comparison import Comparison
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.errors import InputError, RunStopped
from slicewatch.model.hashing import digest
from slicewatch.model.messages import explained
from slicewatch.model.run import OnProgress, Progress
from slicewatch.runs.browse import suite_of
from slicewatch.runs.plan import Plan
from slicewatch.runs.runner import executing
from slicewatch.stats.best import Values, lead_p_value
from slicewatch.store import jobs, runs, samples
from slicewatch.store.database import Store
from slicewatch.targets.model import ModelTarget

_FIRST_ROUND = 30
_SECONDS_BETWEEN_REPORTS, _SECONDS_FOR_OTHERS = 0.2, 2.0


def cases_of(store: Store, comparison: Comparison) -> list[str]:
    return list(comparison.cases or suite_of(store, comparison.entries[0].run).by_id)


class Race:
    def __init__(
        self, store: Store, comparison: Comparison, plan_of: Callable[[str], Plan], budget: Budget
    ) -> None:
        self._store, self._comparison = store, comparison
        self._plan_of, self._budget = plan_of, budget
        # By hash, so that each round is a random sample however the file is sorted.
        self._cases = sorted(cases_of(store, comparison), key=digest)
        self._rounds = [len(self._cases)]
        if comparison.stop_early and comparison.dimension != PREFERENCE:
            sizes = (_FIRST_ROUND * 2**n for n in range(20))
            self._rounds[:0] = [size for size in sizes if size <= 0.75 * len(self._cases)]
        #: Each run's values on the cases that it has been through, and those runs that go on.
        self._values: dict[str, Values] = {}
        self._going: set[str] = set()
        self._news = threading.Condition()
        self._scoring, self._this_machine = threading.Lock(), threading.Lock()
        self._progress: dict[str, Progress] = {}
        self._stops: list[RunStopped] = []

    def run(self, on_progress: OnProgress) -> None:
        """An entry that fails is left stopped. The cap and a cancel end all of them."""
        rows = {each.run: runs.get(self._store, each.run) for each in self._comparison.entries}
        plans = {run: self._ready(run) for run, row in rows.items() if row.status != "finished"}
        due = {run: plan for run, plan in plans.items() if plan}
        self._going = set(due)
        for run in rows.keys() - plans.keys() if len(self._rounds) > 1 else ():
            self._note(run, len(self._cases))
        with ThreadPoolExecutor(len(due) or 1) as threads:
            work = [
                threads.submit(copy_context().run, partial(self._draw, *e)) for e in due.items()
            ]
            try:
                while wait(work, _SECONDS_BETWEEN_REPORTS).not_done:
                    on_progress(self._total(list(due)))
            except KeyboardInterrupt:
                jobs.change(self._store, str(self._store.job), cancel_requested=True)
                raise
        for each in work:
            each.result()
        if self._stops and (jobs.is_cancelled(self._store) or not self._budget.allows(1)):
            raise RunStopped(str(self._store.job), self._stops[0].reason)

    def _ready(self, run: str) -> Plan | None:
        try:
            return self._plan_of(run)
        except InputError as flaw:
            runs.change(self._store, run, status="stopped", stop_reason=explained(flaw))
            return None

    def _draw(self, run: str, plan: Plan) -> None:
        def report(progress: Progress) -> None:
            self._progress[run] = progress

        try:
            with executing(self._store, run, plan, self._budget, report) as execution:
                execution.scoring_turn, done = self._scoring, 0
                for size in self._rounds:
                    with self._turn_of(plan):
                        if done and self._is_beaten(run, done):
                            return execution.cut_to(self._cases[:done])
                        started = time.monotonic()
                        execution.draw(self._cases[: (done := size)])
                    if size < len(self._cases):
                        self._note(run, size)
                        self._let_others_catch_up(size, time.monotonic() - started)
                if len(self._rounds) > 1:
                    self._note(run, done)
        except RunStopped as stop:
            self._stops.append(stop)
        finally:
            with self._news:
                self._going.discard(run)
                self._news.notify_all()
        return None

    def _turn_of(self, plan: Plan) -> AbstractContextManager[object]:
        """Models on Ollama would slow each other, and their latencies would show that."""
        is_local = isinstance(plan.target, ModelTarget) and plan.target.competes_with(None)
        return self._this_machine if is_local else nullcontext()

    def _note(self, run: str, size: int) -> None:
        found = measures_of(self._store, run, self._cases[:size], self._comparison.dimension)
        with self._news:
            self._values[run] = found.ranked
            self._news.notify_all()

    def _let_others_catch_up(self, size: int, seconds: float) -> None:
        """A quick entry can be found beaten only on cases that another has answered too."""
        with self._news:
            self._news.wait_for(
                lambda: all(len(self._values.get(run, ())) >= size for run in self._going),
                max(_SECONDS_FOR_OTHERS, seconds),
            )

    def _is_beaten(self, run: str, size: int) -> bool:
        """The level is shared among the looks and all pairs of entries."""
        entries = len(self._comparison.entries)
        level = SIGNIFICANCE / ((len(self._rounds) - 1) * entries * (entries - 1))
        with self._news:
            own, others = self._values[run], list(self._values.values())
        return any(lead_p_value(each[:size], own) <= level for each in others if len(each) >= size)

    def _total(self, drawn: Sequence[str]) -> Progress:
        counts = [samples.outcome_counts(self._store, run) for run in drawn]
        troubled = next((each for each in list(self._progress.values()) if each.trouble), None)
        return Progress(
            # A run looks for a cancel by itself, and keeps its samples.
            run=drawn[0],
            target=f"{len(self._comparison.entries)} entries",
            step="comparing",
            done=sum(sum(each.values()) for each in counts),
            total=sum(runs.get(self._store, run).planned for run in drawn),
            errors=sum(each.get("error", 0) for each in counts),
            trouble=f"On {troubled.target}: {troubled.trouble}" if troubled else "",
        )
