"""Gating a candidate, and what people do about its release: decide again, accept, explain."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from slicewatch._util.bulk import collecting_rarely
from slicewatch.baselines import pins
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
from slicewatch.model.budget import AS_USUAL, RunOptions
from slicewatch.model.dimensions import MEASURED_DIMENSIONS, PRECISION, in_order
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import SYSTEM_PARTS, manifest_of
from slicewatch.model.job import ExplainJob, GateJob
from slicewatch.model.phrases import suggest
from slicewatch.model.release import Release, ReviewKind
from slicewatch.model.suite import slice_of_class
from slicewatch.releases import reviews
from slicewatch.releases.reviews import load_release
from slicewatch.runs.api import planned, plans_for, start_run
from slicewatch.runs.browse import finished_run
from slicewatch.runs.estimate import Estimate
from slicewatch.runs.plan import Plan, SuiteSource, create_run, plan_run
from slicewatch.scorers.graders import Graders
from slicewatch.store import jobs, runs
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
) -> str:
    """`baseline` is a target, a run or a baseline file. By default it is the pinned one."""
    last = layers.checked_layer(layer)
    candidate = planned(ctx, suite, target, options, prompt=prompt)
    budget = ctx.budget(candidate.suite.definition.gate, options)
    named = baseline_named(ctx, candidate.source, baseline, options)
    before = named.save(ctx) if isinstance(named, ImportedBaseline) else named
    candidate = for_a_gate(ctx, candidate, before if isinstance(before, str) else None)
    sides = [for_a_gate(ctx, before, None), candidate] if isinstance(before, Plan) else [candidate]
    layers.check(ctx, sides, last, budget, options.max_traces)
    plans = {create_run(ctx, side): side for side in sides[:-1]}
    job = partial(
        GateJob,
        baseline=before if isinstance(before, str) else next(iter(plans)),
        live_baseline=isinstance(before, Plan),
        layer=last,
        reuse=options.reuse,
        max_traces=options.max_traces,
        named=_as_typed(suite, baseline),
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
    finished_run(ctx, run, source.suite.name)
    named = baseline_named(ctx, source, baseline, options)
    source.save(ctx)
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
    asked = jobs.gate_of(ctx, old.candidate.run)
    job = partial(
        GateJob,
        baseline=old.baseline.run,
        live_baseline=False,
        layer=asked.layer if asked else old.layer,
        answers_of=old.candidate.run,
        **plan.suite.definition.gate.budget().caps,
    )
    run = create_run(ctx, plan, job=job)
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
        recalibrate_stale(ctx, plans[job.run], work.report)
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
