"""Takes a run from queued or interrupted to its end, and reuses answers where that is safe."""

import threading
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch._util.event_loop import wait_for
from slicewatch.clock import now
from slicewatch.jobs.lifecycle import owning
from slicewatch.model import batch
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.erasure import FORGOTTEN
from slicewatch.model.errors import InputError, RunStopped, SlicewatchError
from slicewatch.model.hashing import system_of
from slicewatch.model.messages import explained
from slicewatch.model.run import PENDING, Depth, OnProgress, Progress, RunStatus, Step
from slicewatch.model.suite import Suite
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.runs.estimate import estimate
from slicewatch.runs.late_spans import LateSpans
from slicewatch.runs.masked import MASKED, Masker
from slicewatch.runs.plan import Plan, replan
from slicewatch.runs.sampling import Recorder, draw
from slicewatch.runs.scores import graders_of, summarise
from slicewatch.runs.scoring import EarlyGrades, judging_meanwhile, score_pending
from slicewatch.scorers.graders import Graders
from slicewatch.store import door, jobs, runs, samples, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow, SampleRow
from slicewatch.targets.model import ModelSpec

_WAITS_FOR_A_BATCH = (
    "It waits for a batch, which may take a day. Unless it is cancelled, the batch goes on and is "
    "billed if this stops."
)
#: For a model that is known by its name alone.
_KEEPS_FOR = timedelta(hours=24)


class _Cancelled(Exception):
    pass


@contextmanager
def executing(
    store: Store, run: str, plan: Plan, budget: Budget, on_progress: OnProgress | None = None
) -> Iterator["Execution"]:
    """Holds a run as running. It is finished when the block ends, and resumable if that fails."""
    with owning(store, run):
        row = runs.get(store, run)
        runs.change(store, run, status="running", stop_reason=None, summary=None)
        settled = Depth(**row.plan.settled or {"repeats": 0})
        samples.forget_errors(store, run, keep=lambda case, repeat: repeat < settled.of(case))
        if row.kind != "rescore":
            _forget_what_was_masked_unscored(store, run)
        execution = Execution(store, run, plan, budget, on_progress)
        try:
            door.of(store).refuse(plan.suite.cases)
            yield execution
        except (KeyRefused, WaitTooLong, CapReached, InputError) as cause:
            reason = explained(cause) if isinstance(cause, InputError) else str(cause)
            execution.end("stopped", reason)
            misconfigured = isinstance(cause, KeyRefused | InputError)
            raise RunStopped(run, reason, misconfigured=misconfigured) from None
        except _Cancelled:
            execution.end("cancelled")
            raise RunStopped(run, "The run was cancelled. Its samples are kept.") from None
        except RunStopped as other:  # the other side of a gate
            execution.end("stopped", other.reason)
            raise
        except KeyboardInterrupt:
            execution.end("interrupted")
            raise
        except SlicewatchError as cause:  # the store itself failed, so nothing more can be written
            raise RunStopped(run, explained(cause), misconfigured=True) from None
        execution.end("finished")


def _forget_what_was_masked_unscored(store: Store, run: str) -> None:
    """Only the process that drew such an answer had all of it, so it is drawn again."""
    for ids in batches(samples.cases_of(store, run, PENDING)):
        rows = samples.of_cases(store, run, ids, PENDING)
        if masked := [(row.case_id, row.repeat) for row in rows if MASKED in row.details]:
            samples.forget(store, run, masked)


def ready_to_resume(store: Store, run: str, concurrency: int | None = None) -> Plan:
    with owning(store, run):  # loading a model can take long, and the run is alive meanwhile
        row = runs.get(store, run)
        plan = replan(store, row, concurrency)
        plan.check()
        if row.status == "queued":
            runs.change(store, run)  # renews its time to start
    return plan


def reopen(store: Store, run: str) -> None:
    """Lets a finished run gain samples. Those that it has, errors too, stay as they are."""
    row = runs.get(store, run)
    plan = replace(row.plan, settled=asdict(row.plan.depth))
    runs.change(store, run, plan=plan, status="queued")


def close_again(store: Store, run: str) -> None:
    """Undoes `reopen`: the run is finished, with the samples that it had then."""
    with owning(store, run):
        plan = runs.get(store, run).plan
        if plan.settled is None:
            return
        depth = Depth(**plan.settled)
        samples.forget(store, run, [k for k in samples.keys(store, run) if k[1] >= depth.of(k[0])])
        pinned = depth.repeats if depth.repeats != plan.repeats else None
        plan = replace(plan, pinned_repeats=pinned, deeper=dict(depth.deeper), settled=None)
        runs.change(store, run, plan=plan, planned=len(samples.keys(store, run)))
        _end(store, run, graders_of(store, run), "finished")


def _end(
    store: Store, run: str, graders: Graders, status: RunStatus, reason: str | None = None
) -> None:
    summary = summarise(store, run, graders)
    samples.keep_case_scores(store, run)
    runs.change(store, run, status=status, stop_reason=reason, summary=summary)


class Execution:
    def __init__(
        self, store: Store, run: str, plan: Plan, budget: Budget, on_progress: OnProgress | None
    ) -> None:
        self.run = run
        self.plan = plan
        self._store = store
        self._budget = budget
        self._graders = Graders(plan.suite, plan.bindings)
        self._masker = Masker(plan.suite)
        self._on_progress = on_progress
        self._advancing = threading.Lock()
        #: For runs that share a process, since users' scorers need not be thread-safe.
        self.scoring_turn: AbstractContextManager[object] = nullcontext()
        self._progress = Progress(
            run=run, target=plan.target_name, step="sampling", done=0, total=0, errors=0
        )

    def draw(
        self, cases: Collection[str] | None = None, step: Step = "sampling", note: str = ""
    ) -> None:
        """Calls for the planned samples that are missing, and scores them."""
        self._draw(
            self.plan if cases is None else replace(self.plan, only=tuple(cases)), step, note
        )

    def score(self) -> None:
        """Only what is stored."""
        self._score({})

    def probe(self, cases: Collection[str], note: str) -> None:
        """One sample of each, whatever the plan's repeats."""
        self._draw(replace(self.plan, only=tuple(cases), repeats=1, deeper={}), "sampling", note)

    def redraw(self, depths: Mapping[str, int], note: str) -> None:
        deeper = {**self.plan.deeper, **depths}
        self._replan(replace(self.plan, deeper=deeper), deeper=deeper)
        self.draw(list(depths), "redrawing", note)

    def deepen(self, repeats: int, note: str) -> None:
        deeper = {case: depth for case, depth in self.plan.deeper.items() if depth > repeats}
        plan = replace(self.plan, repeats=repeats, deeper=deeper)
        self._replan(plan, pinned_repeats=repeats, deeper=deeper)
        self.draw(note=note)

    def cut_to(self, cases: Collection[str]) -> None:
        """Gives up the other cases, which have no sample."""
        if len(cases) < len(self.plan.suite.cases):
            self._replan(replace(self.plan, only=tuple(cases)), only=list(cases))

    def end(self, status: RunStatus, reason: str | None = None) -> None:
        _end(self._store, self.run, self._graders, status, reason)

    def _draw(self, plan: Plan, step: Step, note: str) -> None:
        wanted = plan.repeats_by_case
        stored = {(c, n) for c, n in samples.keys(self._store, self.run) if n < wanted.get(c, 0)}
        total = sum(wanted.values())
        self._progress = replace(self._progress, step=step, done=0, total=total, note=note)
        self._advance(len(stored))
        early: EarlyGrades = {}
        if len(stored) < total:
            if plan.target.is_batched:
                plan = replace(plan, concurrency=self._batch_size(plan, total - len(stored)))
                self._advance(0, trouble=_WAITS_FOR_A_BATCH)
            with (
                judging_meanwhile(
                    self._store, plan, self._graders, self._budget, early
                ) as on_batch,
                Recorder(self._store, self.run, self._masker, self._advance, on_batch) as recorder,
            ):
                requests, late = plan.requests(stored), LateSpans(self._store, plan)
                drawing = draw(plan, requests, recorder, self._budget, self._on_trouble, late)
                wait_for(_as_the_run(self.run, drawing))
            if recorder.cancelled:
                raise _Cancelled
            if self._progress.done < total:
                raise self._budget.refusal()
        with self.scoring_turn:
            self._score(early)

    def _batch_size(self, plan: Plan, missing: int) -> int:
        """What it costs is known only when it ends, so it takes half of what a cap leaves."""
        budget, cost = self._budget, estimate(self._store, plan)
        is_capped = budget.max_cost is not None and cost.cost
        left = ((budget.max_cost or 0) - budget.cost) / 2
        fits = left * cost.calls / cost.cost if is_capped else missing
        return max(1, int(min(missing, fits, batch.AT_ONCE)))

    def _replan(self, plan: Plan, **stored: Any) -> None:
        self.plan = plan
        written = replace(runs.get(self._store, self.run).plan, **stored)
        runs.change(self._store, self.run, plan=written, planned=sum(plan.repeats_by_case.values()))

    def _score(self, early: EarlyGrades) -> None:
        pending = samples.outcome_counts(self._store, self.run).get(PENDING, 0)
        self._progress = replace(self._progress, step="scoring", done=0, total=pending, note="")
        waits = pending and self.plan.bindings.has_a_batched_judge
        self._advance(0, trouble=_WAITS_FOR_A_BATCH if waits else "")

        def go_on(scored: int) -> bool:
            self._advance(scored)
            return not jobs.is_cancelled(self._store)

        env = self.plan.source.env
        scoring = score_pending(
            self._store, self.run, self._graders, env, self._budget, go_on, early, self._masker
        )
        if not wait_for(scoring):
            raise _Cancelled

    def _on_trouble(self, trouble: str) -> None:
        if trouble != self._progress.trouble:
            self._advance(0, trouble=trouble)

    def _advance(self, done: int, errors: int = 0, trouble: str = "") -> None:
        with self._advancing:  # the recorder's thread counts, and the callers' tells of trouble
            done, errors = self._progress.done + done, self._progress.errors + errors
            self._progress = replace(self._progress, done=done, errors=errors, trouble=trouble)
        if self._on_progress:
            self._on_progress(self._progress)


async def _as_the_run(run: str, work: Awaitable[None]) -> None:
    batch.RUN.set(run)
    await work


def run_plainly(
    store: Store, run: str, plan: Plan, budget: Budget, on_progress: OnProgress | None = None
) -> None:
    cost = estimate(store, plan)
    with executing(store, run, plan, budget, on_progress) as execution:
        execution.draw(note=f"The run takes {cost.phrase}." if cost.calls else "")


def may_reuse(plan: Plan, asked: bool | None) -> bool:
    """Unless the user says, only a model whose weights are part of its hash."""
    is_model = isinstance(plan.spec, ModelSpec)
    return is_model and (bool(plan.spec.weights) if asked is None else asked)


def reuse_answers(
    store: Store, run: str, plan: Plan, baseline_run: str, fresh: Collection[str]
) -> None:
    """`fresh` are the cases just called, which show what answers under the model's name now."""
    row = runs.get(store, run)
    # Against its own manifest, a candidate is gated only to see whether the provider changed.
    if _answers_alike(row, runs.get(store, baseline_run)):
        return
    earlier = (
        each
        for each in runs.newest_first(store, row.suite)
        if each.id != run and each.plan.only is None and jobs.gate_of(store, each.id)
    )
    source = next((each for each in earlier if _answers_alike(row, each)), None)
    if source is None or samples.served_by(store, source.id) != samples.served_by(store, run):
        return
    cases = [case for case in unchanged_cases(store, plan.suite, source) if case not in fresh]
    copy_answers(store, source.id, run, cases, lambda sample: _is_usable(sample, plan))


def unchanged_cases(store: Store, suite: Suite, source: RunRow) -> list[str]:
    before = suites.load(store, source.suite_version).by_id
    return [
        case.id
        for case in suite.cases
        if case.id in before
        and case.asks_the_same_as(before[case.id])
        and case.temperature == before[case.id].temperature
    ]


def copy_answers(
    store: Store, source: str, run: str, cases: Iterable[str], wanted: Callable[[SampleRow], bool]
) -> None:
    """They are scored anew. The samples that the run has already stay as they are."""
    if runs.get(store, source).pruned_at:
        return
    for ids in batches(cases):
        rows = samples.of_cases(store, source, ids)
        answers = (each for each in rows if each.outcome != "error" and each.output != FORGOTTEN)
        whole = (each for each in answers if MASKED not in each.details)
        samples.add(store, [copy_of(each, run) for each in whole if wanted(each)])


def _answers_alike(one: RunRow, other: RunRow) -> bool:
    return system_of(one.manifest) == system_of(other.manifest) and one.plan.user == other.plan.user


def _is_usable(sample: SampleRow, plan: Plan) -> bool:
    recent = bool(plan.spec.weights) or now() - sample.created_at < _KEEPS_FOR
    return recent and sample.repeat < plan.repeats


def copy_of(sample: SampleRow, run: str) -> dict[str, object]:
    """It keeps its repeat, so that no answer counts twice, and its latency and time."""
    return {name: getattr(sample, name) for name in SampleRow.model_fields} | {
        "run": run,
        "outcome": "error" if sample.outcome == "error" else PENDING,
        "task_score": None,
        "details": {"reused_from": sample.run} | sample.details,
    }
