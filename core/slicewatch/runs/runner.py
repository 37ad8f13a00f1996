"""Takes a run from queued or interrupted to its end."""

from dataclasses import replace

from slicewatch.errors import InputError, RunStopped, SlicewatchError
from slicewatch.runs.event_loop import wait_for
from slicewatch.runs.ownership import owning
from slicewatch.runs.plan import Plan, replan
from slicewatch.runs.recorder import Recorder
from slicewatch.runs.results import PENDING, OnProgress, Progress, Status
from slicewatch.runs.rulers import Rulers
from slicewatch.runs.sampling import draw
from slicewatch.runs.scoring import score_pending
from slicewatch.runs.tally import summarise
from slicewatch.store import runs, samples
from slicewatch.store.database import Store
from slicewatch.targets.failures import KeyRefused
from slicewatch.targets.retries import WaitTooLong


def execute(store: Store, run: str, plan: Plan, on_progress: OnProgress | None = None) -> None:
    """Raises RunStopped, or passes Ctrl-C on, if the run ends early. Either way it resumes."""
    with owning(store, run):
        row = runs.get(store, run)
        if row.status != "finished":
            # Only a run that was cancelled while it waited to start keeps the request.
            cancelled = row.cancel_requested and row.status == "queued"
            runs.change(
                store,
                run,
                status="running",
                stop_reason=None,
                summary=None,
                cancel_requested=cancelled,
            )
            _Execution(store, run, plan, on_progress).carry_out()


def resume(
    store: Store, run: str, concurrency: int | None = None, on_progress: OnProgress | None = None
) -> None:
    """Draws the samples that are missing or were errors. A finished run never changes."""
    row = runs.get(store, run)
    if row.status != "finished":
        plan = replan(store, row, concurrency)
        with owning(store, run):  # loading a model can take long, and the run is alive meanwhile
            plan.check()
            if row.status == "queued":
                runs.change(store, run)  # renews its time to start
        execute(store, run, plan, on_progress)


class _Execution:
    def __init__(self, store: Store, run: str, plan: Plan, on_progress: OnProgress | None) -> None:
        self._store = store
        self._run = run
        self._plan = plan
        self._rulers = Rulers(plan.suite, plan.bindings)
        self._on_progress = on_progress
        total = sum(plan.repeats_by_case.values())
        self._progress = Progress(
            run=run, target=plan.target_name, step="sampling", done=0, total=total, errors=0
        )

    def carry_out(self) -> None:
        try:
            finished = self._sample() and self._score()
        except (KeyRefused, WaitTooLong, InputError) as cause:
            self._end("stopped", str(cause))
            misconfigured = not isinstance(cause, WaitTooLong)
            raise RunStopped(self._run, str(cause), misconfigured=misconfigured) from None
        except KeyboardInterrupt:
            self._end("interrupted")
            raise
        except SlicewatchError as cause:  # the store itself failed, so nothing more can be written
            raise RunStopped(self._run, str(cause), misconfigured=True) from None
        self._end("finished" if finished else "cancelled")
        if not finished:
            raise RunStopped(self._run, "The run was cancelled. Its samples are kept.")

    def _sample(self) -> bool:
        samples.forget_errors(self._store, self._run)
        stored = {row[:2] for row in samples.measured(self._store, self._run)}
        self._advance(len(stored))
        with Recorder(self._store, self._run, self._advance) as recorder:
            wait_for(draw(self._plan, self._plan.requests(stored), recorder))
        return not recorder.cancelled

    def _score(self) -> bool:
        pending = samples.outcome_counts(self._store, self._run).get(PENDING, 0)
        self._progress = replace(self._progress, step="scoring", done=0, total=pending)
        self._advance(0)

        def go_on(scored: int) -> bool:
            self._advance(scored)
            return not runs.get(self._store, self._run).cancel_requested

        site = self._plan.source.site
        return wait_for(score_pending(self._store, self._run, self._rulers, site, go_on))

    def _advance(self, done: int, errors: int = 0) -> None:
        so_far = self._progress
        self._progress = replace(so_far, done=so_far.done + done, errors=so_far.errors + errors)
        if self._on_progress:
            self._on_progress(self._progress)

    def _end(self, status: Status, reason: str | None = None) -> None:
        summary = summarise(self._store, self._run, self._rulers)
        runs.change(self._store, self._run, status=status, stop_reason=reason, summary=summary)
