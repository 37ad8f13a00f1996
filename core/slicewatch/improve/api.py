"""Searching for a better prompt, and accepting one."""

from dataclasses import asdict
from pathlib import Path

from slicewatch.context import Context, SuiteName, creates
from slicewatch.improve.improving import Improvement, Improver, divide
from slicewatch.jobs import lifecycle
from slicewatch.jobs.api import start
from slicewatch.jobs.lifecycle import Work
from slicewatch.model.actor import reads, writes
from slicewatch.model.budget import RunOptions
from slicewatch.model.errors import EditConflict, InputError, remedy
from slicewatch.model.job import ImproveJob
from slicewatch.model.suite import Suite
from slicewatch.model.target import from_text
from slicewatch.runs.api import planned
from slicewatch.runs.asking import Asker
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import jobs, providers, suites
from slicewatch.suites import editing


@creates
def improve(
    ctx: Context, suite: SuiteName, target: str, options: RunOptions, model: str | None = None
) -> str:
    """Returns the job. `model` writes the prompts, and is by default the target."""
    plan = planned(ctx, suite, target)
    budget = ctx.budget(plan.suite.definition.gate, options)
    if budget.max_calls is None:
        raise InputError("Say how many calls it may make.", remedy("give", option="max-calls"))
    if not plan.spec.takes_messages:
        raise InputError(f'"{target}" is not sent the suite\'s prompt. Name a model.')
    divide(plan.suite, budget.max_calls)
    Asker.of(plan.source, model or target, budget)
    plan.source.save(ctx)
    if (last := lifecycle.latest(ctx, plan.suite.name, kind=ImproveJob.kind)) and last.is_active:
        raise InputError("A search is under way already.", remedy("cancel", job=last.job))
    job = ImproveJob(
        suite_version=plan.suite.version.sha,
        folder=str(plan.source.env.folder),
        target=target,
        model=model or target,
        calls=budget.max_calls,
        max_cost=budget.max_cost,
    )
    return start(ctx, job, plan.suite.name)


def carry_out_improve(ctx: Context, job: ImproveJob, work: Work) -> Improvement:
    source = SuiteSource(suites.load(ctx, job.suite_version), providers.env(ctx, Path(job.folder)))
    found = Improver(ctx, source, job, work).run()
    work.outcome |= {"said": found.lines, "result": asdict(found), "is_flawed": not found.is_better}
    return found


@reads
def latest(ctx: Context, suite: str) -> Improvement | None:
    done = jobs.newest_first(ctx, 1, kind=ImproveJob.kind, subject=suite)
    return next((Improvement(**each.result) for each in done if each.result), None)


@writes
def accept(ctx: Context, suite: str, job: str) -> Improvement:
    """Saves the prompt where its target takes it from. Only one that passed the gate."""
    done = lifecycle.get(ctx, job)
    if not (isinstance(done.spec, ImproveJob) and done.result and done.subject == suite):
        raise InputError(f'{job} is no finished search for a prompt of "{suite}".')
    if (found := Improvement(**done.result)).verdict != "pass":
        raise InputError(f"That prompt did not pass its gate. {' '.join(found.lines[:2])}")

    def change(old: Suite) -> Suite:
        spec, new = old.target(found.target), from_text(found.prompt)
        if old.prompt_for(spec).text not in (found.old_prompt, found.prompt):
            raise EditConflict("The prompt was changed after this search. Search again.")
        if not spec.prompt:
            return editing.redefined(old, prompt=new)
        own = {found.target: spec.written() | {"prompt": new}}
        return editing.redefined(old, targets=old.definition.written()["targets"] | own)

    editing.edit_checked(ctx, suite, change)
    return found
