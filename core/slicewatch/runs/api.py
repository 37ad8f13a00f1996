"""Running a target over a suite, and reading runs back."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from slicewatch.context import Context, SuiteName, creates
from slicewatch.jobs.api import start_stored
from slicewatch.jobs.lifecycle import Work
from slicewatch.judges.notices import with_judges
from slicewatch.model.actor import reads
from slicewatch.model.budget import AS_USUAL, Budget, RunOptions
from slicewatch.model.job import RunJob
from slicewatch.model.run import Run
from slicewatch.runs import browse
from slicewatch.runs.browse import SampleReader
from slicewatch.runs.estimate import estimate
from slicewatch.runs.plan import Plan, create_run, plan_run
from slicewatch.runs.runner import ready_to_resume, run_plainly
from slicewatch.store import runs

if TYPE_CHECKING:
    from slicewatch.runs.case_grid import CaseGrid


@creates
def run(
    ctx: Context,
    suite: SuiteName,
    target: str,
    options: RunOptions = AS_USUAL,
    *,
    cases: Sequence[str] = (),
    prompt: str | None = None,
) -> str:
    plan = planned(ctx, suite, target, options, cases=cases, prompt=prompt)
    return start_run(ctx, plan, ctx.budget(plan.suite.definition.gate, options))


@reads
def get(ctx: Context, run: str, *, judges: bool = True) -> Run:
    """Without `judges` it is quicker."""
    found = browse.get_run(ctx, run)
    return with_judges(ctx, found) if judges else found


@reads
def newest_first(
    ctx: Context, suite: SuiteName | None = None, limit: int | None = None, *, judges: bool = False
) -> list[Run]:
    found = browse.list_runs(
        ctx, str(suite) if suite and not ctx.is_local else ctx.name_of(suite), limit
    )
    return [with_judges(ctx, run) for run in found] if judges else found


@reads
def samples(ctx: Context, run: str) -> SampleReader:
    return SampleReader(ctx, run)


@reads
def grid(ctx: Context, run: str) -> "CaseGrid":
    scored = browse.suite_of(ctx, run).definition.scoring
    from slicewatch.runs.case_grid import CaseGrid  # a run has no need of it

    return CaseGrid(ctx, [run], next(iter(scored), "task"))


def planned(
    ctx: Context, suite: SuiteName, target: str, options: RunOptions = AS_USUAL, **choices: Any
) -> Plan:
    """A server leaves the check to its worker, since that loads users' code and models."""
    plan = plan_run(ctx.find(suite), target, options.repeats, options.concurrency, **choices)
    if ctx.waits:
        plan.check()
    return plan


def start_run(ctx: Context, plan: Plan, budget: Budget) -> str:
    estimate(ctx, plan).check_against(budget)
    new = create_run(ctx, plan, job=partial(RunJob, **budget.caps))
    return start_stored(ctx, new, plans={new: plan})


def plans_for(
    ctx: Context, plans: Mapping[str, Plan] | None = None, concurrency: int | None = None
) -> Callable[[str], Plan]:
    return lambda run: (plans or {}).get(run) or ready_to_resume(ctx, run, concurrency)


def carry_out_run(ctx: Context, job: RunJob, work: Work, **ready: Any) -> None:
    if runs.get(ctx, job.run).status != "finished":
        plan = plans_for(ctx, **ready)(job.run)
        run_plainly(ctx, job.run, plan, work.budget, work.report)
