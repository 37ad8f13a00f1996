"""A gate from its first call to its release: smoke, the full suite, redraws and replay."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from slicewatch.baselines import drawing
from slicewatch.baselines import reserve as pinned_reserve
from slicewatch.gate import replay
from slicewatch.gate.comparison import RunPair
from slicewatch.gate.decide import record
from slicewatch.gate.reserve import ReserveSampler
from slicewatch.gate.sampler import GateSampler, first_look
from slicewatch.model.budget import Budget
from slicewatch.model.errors import Finding, InputError, RunStopped, remedy
from slicewatch.model.gate_settings import LAYERS, Layer
from slicewatch.model.job import GateJob
from slicewatch.model.messages import sentence
from slicewatch.model.phrases import suggest
from slicewatch.model.release import Release
from slicewatch.model.run import AUTO_DEPTHS, NOISY_PIN, OnProgress
from slicewatch.receipts import envelope
from slicewatch.runs.browse import finished_run
from slicewatch.runs.estimate import Estimate
from slicewatch.runs.plan import Plan
from slicewatch.runs.runner import executing
from slicewatch.store import releases, runs
from slicewatch.store.database import Store


def checked_layer(layer: str) -> Layer:
    for known in LAYERS:
        if layer == known:
            return known
    raise InputError(f'There is no layer "{layer}". {suggest(layer, LAYERS, "Layers")}')


def check(
    store: Store,
    sides: list[Plan],
    baseline: str | None,
    layer: Layer,
    budget: Budget,
    traces: int | None,
) -> None:
    """Raises InputError for whatever would waste the gate. The last side is the candidate."""
    envelope.signing_key()
    first_look(store, sides, layer).check_against(budget)
    if layer == "replay":
        replay.check(store, sides[-1], traces, [baseline] if baseline else [])


def carry_out(
    store: Store,
    gate: GateJob,
    plan_of: Callable[[str], Plan],
    budget: Budget,
    on_progress: OnProgress,
) -> Release:
    """Starts a gate, or goes on with it."""
    return _record(store, gate, decided(store, gate, plan_of, budget, on_progress))


def decided(
    store: Store,
    gate: GateJob,
    plan_of: Callable[[str], Plan],
    budget: Budget,
    on_progress: OnProgress,
) -> Release:
    """It records no release."""
    row = runs.get(store, gate.run)
    if row.status == "finished":  # it was killed between its last sample and its verdict
        ended_in_smoke = row.plan.only or (gate.layer == "replay" and not row.plan.replay)
        comparison = RunPair(store, gate.baseline, gate.run, budget=budget)
        return comparison.release("smoke" if ended_in_smoke else gate.layer, named=gate.named)
    is_live = gate.live_baseline and runs.get(store, gate.baseline).status != "finished"
    if not is_live:
        finished_run(store, gate.baseline)
    plans = {run: plan_of(run) for run in [gate.baseline] * is_live + [gate.run]}
    try:
        with ExitStack() as stack:
            sides = [
                stack.enter_context(executing(store, run, plan, budget, on_progress))
                for run, plan in plans.items()
            ]
            reserve = ReserveSampler(store, gate, sides, budget, stack, on_progress)
            sampler = GateSampler(store, gate, sides, budget, reserve)
            layer = sampler.draw()
            sampler.draw_without_edits(layer, stack, on_progress)
            if layer == "replay":
                replay.replay(store, gate, plans[gate.run], budget, on_progress)
    except RunStopped as stop:  # whichever side stopped, the candidate's run resumes both
        raise RunStopped(gate.run, stop.reason, misconfigured=stop.misconfigured) from None
    is_capped = sampler.capped or reserve.capped
    return sampler.comparison.release(layer, capped=is_capped, named=gate.named)


def _record(store: Store, gate: GateJob, release: Release) -> Release:
    began, pins = runs.get(store, gate.run).created_at, releases.pins(store, release.suite)
    then = next((pin.run for pin in pins if pin.created_at <= began), None)
    if then == gate.baseline and pins[0].run != then:
        again = remedy("decide_against_pinned", suite=release.suite, run=gate.run)
        found = Finding("baseline_replaced", {"old": then, "new": pins[0].run}, "note", again)
        release = replace(
            release,
            newer_baseline=pins[0].run,
            notes=(sentence(found), *release.notes),
            findings=(*release.findings, found),
        )
    return record(store, release)


def costs(store: Store | None, plan: Plan) -> dict[str, Estimate]:
    pinned = releases.pinned_run(store, plan.suite.name, plan.source.env.folder) if store else None
    beside = pinned_reserve.cost(store, plan)
    gated, depth = drawing.for_a_gate(store, plan, pinned), drawing.for_a_pin(plan)
    by_noise = plan.auto and drawing.is_chosen_by_noise(plan)
    old = drawing.top_up_for(store, plan)
    found = {
        "smoke": first_look(store, [gated], "smoke"),
        "full": first_look(store, [gated], "full"),
        "redraws_at_most": drawing.deepening_cost(
            store, gated, AUTO_DEPTHS[-1] if by_noise else depth
        ),
        "reserve_at_most": beside if plan.suite.has_reserve else None,
        "pin": drawing.pin_cost(store, plan, depth, old) + beside,
        "pin_if_noisy": drawing.pin_cost(store, plan, NOISY_PIN, old) + beside
        if by_noise
        else None,
        "pin_afresh": drawing.pin_cost(store, plan, depth, None) + beside if old else None,
        "replay": replay.cost(store, plan) if store else None,
    }
    return {work: cost for work, cost in found.items() if cost}
