"""Gating a candidate, and what people do about its release: decide again, accept, explain."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from slicewatch._util.bulk import collecting_rarely
from slicewatch.baselines import pins, reserve
from slicewatch.baselines.drawing import for_a_gate
from slicewatch.baselines.importing import ImportedBaseline, recalibrate_stale
from slicewatch.context import Context, Place, SuiteName, creates
from slicewatch.decision.classes import classes_of
from slicewatch.gate import decide as gate_decide
from slicewatch.gate import layers
from slicewatch.gate.decide import decide
from slicewatch.gate.explainer import Explainer, Explanation
from slicewatch.gate.layers import costs
from slicewatch.gate.sampler import first_look
from slicewatch.jobs import lifecycle
from slicewatch.jobs.api import start, start_stored
from slicewatch.jobs.lifecycle import Work
from slicewatch.model.actor import reads, writes
from slicewatch.model.budget import AS_USUAL, Budget, RunOptions
from slicewatch.model.dimensions import MEASURED_DIMENSIONS, PRECISION, in_order
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import SYSTEM_PARTS, manifest_of
from slicewatch.model.job import ExplainJob, GateJob, ReserveSource
from slicewatch.model.phrases import suggest
from slicewatch.model.release import Release, ReviewKind
from slicewatch.model.suite import slice_of_class
from slicewatch.releases import reviews
from slicewatch.releases.reviews import load_release
from slicewatch.runs.api import planned, plans_for, start_run
from slicewatch.runs.browse import finished_run
from slicewatch.runs.estimate import Estimate
from slicewatch.runs.plan import Plan, SuiteSource, create_run, plan_run, replan
from slicewatch.scorers.graders import Graders
from slicewatch.store import jobs, releases, runs
from slicewatch.suites.sources import present_settings
from slicewatch.targets.recorded import RecordedTarget


@creates
@collecting_rarely()
def gate(
    ctx: Context,
    suite: SuiteName,
    target: str,
    baseline: Place | None = None,
    layer: str = "full",
    options: RunOptions = AS_USUAL,
    *,
    prompt: str | None = None,
    taken: str | None = None,
    answers_of: str | None = None,
) -> str:
    """`baseline` is a target, a run or a baseline file. By default it is the pinned one.

    `taken` is "traces" or "drafts", which this gate then has in its reserve too.
    `answers_of` is a run whose answers are taken over, if it is of the very same system.
    """
    last = layers.checked_layer(layer)
    candidate = planned(ctx, suite, target, options, prompt=prompt)
    budget = ctx.budget(candidate.suite.definition.gate, options)
    named = baseline_named(ctx, candidate.source, baseline, options)
    before = named.save(ctx) if isinstance(named, ImportedBaseline) else named
    finished = before if isinstance(before, str) else None
    candidate = for_a_gate(ctx, candidate, finished)
    sides = [for_a_gate(ctx, before, None), candidate] if isinstance(before, Plan) else [candidate]
    source = _checked_source(ctx, candidate, taken) if taken else None
    layers.check(ctx, sides, finished, last, budget, options.max_traces)
    same = runs.get(ctx, answers_of) if answers_of else None
    if same and (same.manifest, same.plan.user) != (candidate.manifest, candidate.user_sha):
        same = None
    plans = {create_run(ctx, side): side for side in sides[:-1]}
    job = partial(
        GateJob,
        baseline=before if isinstance(before, str) else next(iter(plans)),
        live_baseline=isinstance(before, Plan),
        layer=last,
        reuse=options.reuse,
        max_traces=options.max_traces,
        named=_as_typed(suite, baseline),
        taken=source,
        answers_of=same.id if same else None,
        **budget.caps,
    )
    run = create_run(ctx, candidate, job=job)
    return start_stored(ctx, run, plans=plans | {run: candidate})


@writes
@collecting_rarely()
def decide_on_run(
    ctx: Context,
    suite: SuiteName,
    run: str,
    baseline: Place | None = None,
    layer: str = "full",
    options: RunOptions = AS_USUAL,
) -> Release:
    """It calls no target, unless the baseline is one."""
    source, last = ctx.find(suite), layers.checked_layer(layer)
    budget = ctx.budget(source.suite.definition.gate, options)
    runs.get(ctx, run)
    source.save(ctx)  # first, so that a run of this very version need not read it again
    finished_run(ctx, run, source.suite.name)
    named = baseline_named(ctx, source, baseline, options)
    before = named.save(ctx) if isinstance(named, ImportedBaseline) else named
    if isinstance(before, Plan):
        before = start_run(ctx.copy_with(waits=True), before, budget)
    return decide(ctx, source.suite, before, run, last, budget, _as_typed(suite, baseline))


@reads
def cost_of_scoring_again(ctx: Context, release: Release) -> Estimate | None:
    """None unless its scorers have changed since, and nothing else of the candidate has."""
    try:
        plan = plan_run(ctx.find(release.suite), release.candidate.target)
        moved = manifest_of(plan.manifest).moved_since(release.candidate.manifest)
    except InputError:  # its target or its files are gone
        return None
    if "judge" not in moved or not set(moved).isdisjoint(SYSTEM_PARTS):
        return None
    if plan.user_sha != release.candidate.user:  # other conversations would have been held
        return None
    plan = for_a_gate(ctx, plan, release.baseline.run)
    return Estimate(judge_calls=first_look(ctx, [plan], "full").judge_calls)


@creates
def score_again(ctx: Context, release: str) -> str:
    """Gates a release's answers anew, with the suite's present scorers. Only redraws are asked."""
    old = load_release(ctx, release)
    if cost_of_scoring_again(ctx, old) is None:
        raise InputError("The scorers are the same, or the target has changed too. Gate it anew.")
    plan = for_a_gate(ctx, planned(ctx, old.suite, old.candidate.target), old.baseline.run)
    return _gate_again(ctx, old, plan, plan.suite.definition.gate.budget())


@reads
def offers_for_the_reserve(ctx: Context, release: Release) -> dict[ReserveSource, int]:
    """How many traces and drafts there are of the slices that hold it for want of cases."""
    doubtful = {cell.cases_of for cell in release.cells if cell.cause == "unsettled"}
    try:
        plan = replan(ctx, runs.get(ctx, release.candidate.run)) if doubtful else None
    except InputError:  # its target has changed since
        plan = None
    asked = jobs.gate_of(ctx, release.candidate.run)
    found = {
        source: sum(
            not doubtful.isdisjoint(plan.suite.slices_of(case))
            for case in reserve.offered(ctx, plan, source)
        )
        for source in get_args(ReserveSource)
        if plan and plan.target.is_live and source != (asked and asked.taken)
    }
    return {source: cases for source, cases in found.items() if cases}


@creates
def settle(
    ctx: Context, suite: SuiteName, run: str, taken: str, options: RunOptions = AS_USUAL
) -> str:
    """Gates a run anew with more in its reserve. None of its answers is asked for again."""
    finished_run(ctx, run, ctx.name_of(suite))
    if not (decided := releases.newest_first(ctx, candidate_run=run, limit=1)):
        raise InputError(f"{run} was never gated, so no slice of it is in doubt. Gate it first.")
    old = load_release(ctx, decided[0].id)
    if (going := _going_on_from(ctx, run)) is not None:
        return going
    plan = replace(replan(ctx, runs.get(ctx, run)), only=None)
    if ctx.waits:
        plan.check()
    budget = ctx.budget(present_settings(ctx, old.suite), options)
    return _gate_again(ctx, old, plan, budget, _checked_source(ctx, plan, taken))


def _going_on_from(ctx: Context, run: str) -> str | None:
    """A second press must not pay twice."""
    gates = (job for job in jobs.newest_first(ctx, kind=GateJob.kind) if job.is_active)
    own = (job for job in gates if getattr(job.spec, "answers_of", None) == run)
    return next((j.job for j in own if lifecycle.with_true_status(ctx, j).is_active), None)


def _checked_source(ctx: Context, plan: Plan, taken: str) -> ReserveSource:
    if taken not in ("traces", "drafts"):
        advice = suggest(taken, get_args(ReserveSource), "Choices")
        raise InputError(f'"{taken}" can\'t be taken into the reserve. {advice}')
    source: ReserveSource = "traces" if taken == "traces" else "drafts"
    if next(reserve.offered(ctx, plan, source), None) is None:
        command = "traces import" if source == "traces" else "cases generate"
        raise InputError(
            f'"{plan.suite.name}" has no {source} that its target can be asked. Add some.',
            remedy("use", command=command),
        )
    return source


def _gate_again(
    ctx: Context, old: Release, plan: Plan, budget: Budget, taken: ReserveSource | None = None
) -> str:
    asked = jobs.gate_of(ctx, old.candidate.run)
    job = partial(
        GateJob,
        baseline=old.baseline.run,
        live_baseline=False,
        layer=asked.layer if asked else old.layer,
        answers_of=old.candidate.run,
        named=asked.named
        if asked and asked.baseline == old.baseline.run and not asked.live_baseline
        else None,
        taken=taken or (asked.taken if asked else None),
        **budget.caps,
    )
    run = create_run(ctx, plan, job=job, deeper=dict(plan.deeper))
    return start_stored(ctx, run, plans={run: plan})


@reads
def estimate(
    ctx: Context, suite: SuiteName, target: str, repeats: int | None = None
) -> dict[str, Estimate]:
    return costs(ctx.if_it_exists, plan_run(ctx.find(suite), target, repeats))


@reads
def cells_of(ctx: Context, suite: SuiteName, target: str) -> list[tuple[str, str]]:
    """Each slice and dimension that a gate would decide. It makes no call."""
    plan = plan_run(ctx.find(suite), target)
    graders, gate = Graders(plan.suite, plan.bindings), plan.suite.definition.gate
    is_timed = plan.target.has_latencies if isinstance(plan.target, RecordedTarget) else True
    cells, classes = [], set(map(slice_of_class, classes_of(plan.suite).values()))
    for name, cases in plan.suite.slices.items():
        scored = {dimension for case in cases for dimension in graders.of(case)}
        scored |= {PRECISION} if name in classes else set()
        scored |= {each for each in MEASURED_DIMENSIONS if gate.has_limit(name, each)}
        cells += [(name, each) for each in in_order(scored | ({"latency"} if is_timed else set()))]
    return cells


def baseline_named(
    ctx: Context, source: SuiteSource, named: Place | None, options: RunOptions = AS_USUAL
) -> Plan | str | ImportedBaseline:
    if named is None:
        return pins.pinned_run(ctx, source.suite.name, source.file if ctx.is_local else None)
    name, targets = os.fspath(named), source.suite.definition.targets
    is_file = name is not named or name.lower().endswith(".json") or os.path.isfile(name)  # noqa: PTH113
    if ctx.is_local and is_file and name not in targets:
        return ImportedBaseline(Path(name), source)
    if name in targets or (ctx.is_local and "/" in name):
        return planned(ctx, source, name, options)
    if ctx.if_it_exists and runs.find(ctx, name):
        return finished_run(ctx, name, source.suite.name).run
    raise InputError(
        f'The baseline "{name}" is {"no file, and " * ctx.is_local}neither a target nor a run. '
        + suggest(name, targets, "Targets")
    )


@collecting_rarely()
def carry_out_gate(ctx: Context, job: GateJob, work: Work, **ready: Any) -> Release:
    plans = ready.get("plans") or {}
    if job.run in plans and runs.get(ctx, job.baseline).plan.imported:
        recalibrate_stale(ctx, plans[job.run], work.budget, work.report)
    release = layers.carry_out(ctx, job, plans_for(ctx, **ready), work.budget, work.report)
    work.outcome["release"] = release.release
    return release


def _as_typed(suite: SuiteName, baseline: Place | None) -> tuple[str, str | None]:
    named = suite.suite.name if isinstance(suite, SuiteSource) else os.fspath(suite)
    return named, None if baseline is None else os.fspath(baseline)


@reads
def compare_runs(ctx: Context, baseline: str, candidate: str) -> Release:
    """Under the suite's present thresholds. It records nothing."""
    settings = present_settings(ctx, runs.get(ctx, candidate).suite)
    return gate_decide.compare(ctx, baseline, candidate, settings)


@creates
def review(ctx: Context, release: str, kind: ReviewKind, name: str, reason: str) -> str:
    reviews.add_review(ctx, reviews.load_release(ctx, release), kind, name, reason)
    return release


@writes
def check_signature(ctx: Context, name: str, reason: str) -> None:
    """For whoever must know before any call is paid for."""
    reviews.signed_reason(ctx.actor, name, reason)


@creates
def record(ctx: Context, baseline: str, candidate: str) -> str:
    """Makes a release of two finished runs."""
    return str(gate_decide.record(ctx, compare_runs(ctx, baseline, candidate)).release)


@creates
def decide_again(ctx: Context, release: str, baseline: str | None = None) -> str:
    return str(gate_decide.decide_again(ctx, reviews.load_release(ctx, release), baseline).release)


@creates
def accept_edits(ctx: Context, release: str, name: str, reason: str) -> str:
    """Those that the release shows. Returns the release that follows."""
    shown = reviews.load_release(ctx, release)
    return str(gate_decide.accept_and_decide_again(ctx, shown, name, reason).release)


@reads
def explainer(ctx: Context, release: str, repeats: int | None = None) -> Explainer:
    """What explaining would cost, and its result once that is paid."""
    return Explainer(ctx, reviews.load_release(ctx, release), repeats)


@creates
def explain(ctx: Context, release: str, options: RunOptions = AS_USUAL) -> str:
    found = explainer(ctx, release, options.repeats)
    budget = ctx.budget(present_settings(ctx, found.release.suite), options)
    found.cost.check_against(budget)
    if (last := lifecycle.latest(ctx, release)) and last.is_active:
        raise InputError(f"{release} is being explained already.", remedy("cancel", job=last.job))
    job = ExplainJob(release=release, repeats=options.repeats, **budget.caps)
    return start(ctx, job, release, ready=found)


def carry_out_explain(
    ctx: Context, job: ExplainJob, work: Work, ready: Explainer | None = None
) -> Explanation:
    found = ready or explainer(ctx, job.release, job.repeats)
    found.store = ctx
    explanation = found.run(work.budget, work.report)
    work.outcome["said"] = [explanation.headline]
    return explanation
