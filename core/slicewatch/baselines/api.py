"""Pinning and exporting baselines, and accepting a suite's edits since the pin."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from slicewatch._util.addresses import is_a_url
from slicewatch.baselines import drawing, pins, reserve
from slicewatch.baselines import export as baselines_export
from slicewatch.baselines.drawing import deepening_cost, for_a_pin, is_chosen_by_noise
from slicewatch.baselines.edits import PendingEdits, pending_edits
from slicewatch.baselines.pins import anchor_of
from slicewatch.context import Context, Place, SuiteName, creates
from slicewatch.gate.api import baseline_named
from slicewatch.gate.decide import decide_again
from slicewatch.jobs.api import start, start_stored
from slicewatch.jobs.lifecycle import Work
from slicewatch.model.actor import reads, writes
from slicewatch.model.budget import AS_USUAL, RunOptions
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.job import PinJob
from slicewatch.model.messages import tell
from slicewatch.model.release import Release
from slicewatch.releases.reviews import load_release
from slicewatch.runs.api import planned, plans_for
from slicewatch.runs.browse import finished_run
from slicewatch.runs.estimate import Estimate
from slicewatch.runs.plan import Plan, check_repeats, create_run
from slicewatch.runs.runner import reopen
from slicewatch.store import releases, runs
from slicewatch.suites.sources import present_settings


@creates
def pin_target(ctx: Context, suite: SuiteName, target: str, options: RunOptions = AS_USUAL) -> str:
    plan, repeats, reuse = planned(ctx, suite, target, options), options.repeats, options.reuse
    budget = ctx.budget(plan.suite.definition.gate, options)
    top_up = drawing.top_up_for(ctx, plan, reuse)
    drawing.pin_cost(ctx, plan, plan.repeats, top_up).check_against(budget)
    depth, by_noise = repeats or for_a_pin(plan), not repeats and is_chosen_by_noise(plan)
    job = partial(PinJob, repeats=depth, by_noise=by_noise, reuse=reuse, **budget.caps)
    run = create_run(ctx, plan, job=job)
    _tell_doubts(ctx, run)
    return start_stored(ctx, run, plans={run: plan})


@creates
def pin_run(
    ctx: Context,
    run: str,
    options: RunOptions = AS_USUAL,
    *,
    suite: SuiteName | None = None,
    release: str | None = None,
) -> str:
    """Returns the run. Naming a `release` promotes that. On a server, a stop must be overridden."""
    repeats, reuse = options.repeats, options.reuse
    check_repeats(repeats)
    if release:
        pins.check_promotable(ctx, load_release(ctx, release))
    name = finished_run(ctx, run, ctx.name_of(suite)).suite
    is_old_pin = any(pin.run == run for pin in releases.every_pin(ctx, name))
    if not (ctx.is_local or is_old_pin) and (stop := pins.standing_stop(ctx, run)):
        raise InputError(
            f"{stop.release} stopped this run.", remedy("override", release=stop.release)
        )
    gate = ctx.find(suite).suite.definition.gate if suite else present_settings(ctx, name)
    budget = ctx.budget(gate, options)
    if found := pins.plan_to_deepen(ctx, run, repeats, options.concurrency):
        plan, depth = found
        Estimate(unpriced=deepening_cost(ctx, plan, depth).unpriced).check_against(budget)
        if ctx.waits:
            plan.check()
        _tell_doubts(ctx, run)
        reopen(ctx, run)
        by_noise = not repeats and is_chosen_by_noise(plan)
        job = PinJob(
            run=run, repeats=depth, by_noise=by_noise, reuse=reuse, release=release, **budget.caps
        )
        start(ctx, job, run, plans={run: plan})
    else:
        _tell_doubts(ctx, run)
        releases.pin(ctx, name, run, release)
    return run


@reads
def can_be_anchored(ctx: Context, release: Release) -> bool:
    """Whether pinning its baseline anew would end its hold, and change nothing else."""
    run = release.baseline.run
    is_pinned = releases.pinned_run(ctx, release.suite) == run
    holds = {each.code for each in release.findings if each.severity == "hold"}
    is_the_cause = bool(release.creep) and holds <= {"crept", "file_is_stale"}
    return is_the_cause and release.standing == "hold" and is_pinned and anchor_of(ctx, run) != run


@creates
def anchor_and_decide_again(ctx: Context, release: str) -> str:
    held = load_release(ctx, release)
    if held.superseded_by:  # in another tab, say
        return held.superseded_by.release
    if can_be_anchored(ctx, held):
        releases.pin(ctx, held.suite, held.baseline.run)
    is_published = runs.is_published(ctx, held.candidate.run)
    return release if is_published else str(decide_again(ctx, held).release)


@reads
def deepening(ctx: Context, run: str) -> tuple[int, int, Callable[[int], Estimate]] | None:
    """A run's repeats, those that a pin advises, and the cost of any. None if it takes no call."""
    if (found := pins.plan_to_deepen(ctx, run)) is None or not found[0].target.is_live:
        return None
    plan, usual = found
    free = old.answers if (old := drawing.top_up_for(ctx, plan)) else ()
    beside = reserve.cost(ctx, plan)
    return plan.repeats, usual, lambda depth: deepening_cost(ctx, plan, depth, free) + beside


@reads
def export(ctx: Context, suite: SuiteName, replacing: Path | None = None) -> tuple[str, bytes]:
    """The pinned run, and its baseline file. That keeps what the file it replaces had accepted."""
    source = ctx.find(suite)
    run = pins.pinned_run(ctx, source.suite.name, source.file)
    file = baselines_export.export(ctx, source, run)
    if replacing and replacing.is_file():
        file = baselines_export.with_acceptances_of(replacing, file)
    baselines_export.warn_of_judges(file, source)
    return run, file.content()


@writes
def open_edits(
    ctx: Context, suite: SuiteName, baseline: Place | None, target: str | None
) -> PendingEdits:
    if is_a_url(baseline):
        raise InputError("That baseline is the server's. Accept the edits on the release's page.")
    source = ctx.find(suite)
    is_target = baseline in source.suite.definition.targets
    if is_target or isinstance(named := baseline_named(ctx, source, baseline), Plan):
        raise InputError(
            "A target runs on the suite as it is now, so no edit lies between. Name a baseline "
            "file or a run, or none for the pinned one."
        )
    return pending_edits(ctx, source, named, target)


def carry_out_pin(ctx: Context, job: PinJob, work: Work, **ready: Any) -> None:
    pins.carry_out(ctx, job, plans_for(ctx, **ready), work.budget, work.report)


def _tell_doubts(ctx: Context, run: str) -> None:
    for doubt in pins.doubts(ctx, run):
        tell(doubt)
