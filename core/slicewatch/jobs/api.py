"""Starting, following, cancelling and resuming long work of any kind."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from slicewatch._util.event_loop import wait_for
from slicewatch.context import Context
from slicewatch.jobs import lifecycle, workers
from slicewatch.model.actor import for_anyone, reads, writes
from slicewatch.model.budget import AS_USUAL, RunOptions
from slicewatch.model.errors import InputError, SlicewatchError
from slicewatch.model.job import Job, JobSpec, PinJob, RunJob
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.spec import derived
from slicewatch.providers.failures import CallFailed
from slicewatch.runs.browse import suite_of
from slicewatch.runs.plan import replan
from slicewatch.runs.runner import close_again
from slicewatch.store import batches, providers, runs
from slicewatch.store import jobs as stored
from slicewatch.suites.sources import present_settings
from slicewatch.targets.model import ModelSpec

#: The concept whose `api` has each kind's `carry_out_KIND`, which takes a context, spec and `Work`.
_HOMES = {
    **{"run": "runs", "pin": "baselines", "gate": "gate", "explain": "gate", "compare": "compare"},
    **{"calibrate": "judges", "import": "traces", "infer": "traces"},
    **{"rescore": "curation", "generate": "curation", "tune": "judges", "improve": "improve"},
}


def start(ctx: Context, spec: JobSpec, subject: str, **ready: Any) -> str:
    """`ready` is what the service has loaded already, for a job that runs in this process."""
    return start_stored(ctx, lifecycle.create(ctx, spec, subject).job, **ready)


def start_stored(ctx: Context, job: str, **ready: Any) -> str:
    """Starts a job that is stored already."""
    _hand_over_or_carry_out(ctx, lifecycle.get(ctx, job), ready)
    return job


@for_anyone
def result_of(ctx: Context, job: str) -> Any:
    """Of a job that this context waited for: what its kind's `carry_out` returned."""
    return ctx.results.pop(job, None)


@reads
def of_run(ctx: Context, run: str) -> Job | None:
    """The job that began a run. One from a baseline file, or a part of another, has none."""
    return lifecycle.get(ctx, run) if stored.find(ctx, run) else None


@reads
def recent(ctx: Context, limit: int = 20) -> list[Job]:
    return [lifecycle.with_true_status(ctx, job) for job in stored.newest_first(ctx, limit)]


@reads
def can_be_taken_back(ctx: Context, job: Job | None) -> bool:
    """Whether it is a pin that stopped, and so left a run unfinished that had been finished."""
    row = (
        runs.get(ctx, job.subject)
        if job and job.is_resumable and isinstance(job.spec, PinJob)
        else None
    )
    return row is not None and row.plan.settled is not None and row.status != "finished"


@writes
def cancel(ctx: Context, name: str) -> str:
    """`name` is a job or a run. Returns the job."""
    job = lifecycle.behind(ctx, name)
    if job is None:
        raise InputError(f"{name} is finished, so there is nothing to cancel.")
    if can_be_taken_back(ctx, job):
        close_again(ctx, job.subject)
        stored.change(ctx, job.job, status="cancelled")
    elif job.is_resumable and _cancel_batches(ctx, job.job):
        stored.change(ctx, job.job, status="cancelled")
    else:
        lifecycle.cancel(ctx, job)
    return job.job


def _cancel_batches(ctx: Context, job: str) -> bool:
    """Of a job whose process is gone. Whether it had any."""
    left = [e for owner, e in batches.every(ctx) if owner == job and e.batch and not e.is_read]
    for each in left:
        model = derived(ModelSpec, **each.connection).open(providers.env(ctx, Path()))
        try:
            wait_for(model.cancel(str(each.batch)))
        except CallFailed as failure:
            raise InputError(f"Its batch {each.batch} was not cancelled. {failure}") from None
    return bool(left)


@writes
def resume(ctx: Context, name: str, options: RunOptions = AS_USUAL) -> Job:
    """`name` is a job, or a run that one works on. What is done is left as it is."""
    job = lifecycle.behind(ctx, name)
    if job is None:  # a run from a baseline file, or from before there were jobs
        job = lifecycle.create(ctx, RunJob(run=name), name)
    elif job.status == "done":
        return job
    else:
        if job.run and (row := runs.get(ctx, job.run)).status != "finished":
            replan(
                ctx, row, options.concurrency
            )  # refuses changed files while the user is still here
        lifecycle.queue_again(ctx, job)
    spec = _with_caps(ctx, job, {"max_cost": options.max_cost, "max_calls": options.max_calls})
    if not ctx.waits:
        stored.change(ctx, job.job, spec=vars(spec))
    _hand_over_or_carry_out(
        ctx, replace(job, spec=spec), {"concurrency": options.concurrency} if job.run else {}
    )
    return lifecycle.get(ctx, job.job)


@writes
def carry_out(ctx: Context, /, job: Job, **ready: Any) -> None:
    home = import_module(f"slicewatch.{_HOMES[job.spec.kind]}.api")
    ctx = ctx.copy_with(job=job.job, waits=True)
    with lifecycle.working(ctx, job, ctx.on_progress) as work:
        ctx.results[job.job] = getattr(home, f"carry_out_{job.spec.kind}")(
            ctx, job.spec, work, **ready
        )


@writes
def load_models(ctx: Context, suite: str) -> None:
    """So that a worker is ready for the suite's first job."""
    with suppress(SlicewatchError):  # that job will say what is wrong
        source = ctx.find(suite)
        if (scorer := source.suite.definition.scorers.task) and scorer.type == "cosine":
            setting = ScoringContext(source.env)
            scorer.for_a_new_run(setting).scorer.check(setting)


def _hand_over_or_carry_out(ctx: Context, job: Job, ready: Mapping[str, Any]) -> None:
    if ctx.waits:
        carry_out(ctx, job, **ready)
    else:
        workers.hand_over(ctx, job.job)


def _with_caps(ctx: Context, job: Job, given: Mapping[str, Any]) -> JobSpec:
    """The caps that it began with, unless others are given or the suite's were lowered since."""
    caps = {name: getattr(job.spec, name) if cap is None else cap for name, cap in given.items()}
    if job.run:
        suite = suite_of(ctx, job.run)
        then, now = suite.definition.gate, present_settings(ctx, suite.name)
        for name in (name for name, cap in given.items() if cap is None):
            changed = getattr(now, name) if getattr(now, name) != getattr(then, name) else None
            caps[name] = min(
                filter(None, (caps[name] or getattr(then, name), changed)), default=None
            )
    return replace(job.spec, **caps)
