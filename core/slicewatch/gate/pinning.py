"""Draws a run deep enough to be a baseline."""

from dataclasses import replace

from slicewatch.gate import repeats, top_up
from slicewatch.gate.top_up import TopUp
from slicewatch.model.budget import Budget
from slicewatch.model.job import PinJob
from slicewatch.model.messages import warn
from slicewatch.model.phrases import count
from slicewatch.model.run import NOISY_PIN
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan
from slicewatch.runs.runner import Execution
from slicewatch.store import samples
from slicewatch.store.database import Store


def cost(store: Store | None, plan: Plan, depth: int, old: TopUp | None) -> Estimate:
    """Of a fresh run to this depth, if the target agrees with the pin that it tops up."""
    if old is None:
        return estimate(store, plan) + repeats.deepening_cost(store, plan, depth)
    free = old.answers - {(case, 0) for case in old.probe}
    return repeats.deepening_cost(store, replace(plan, repeats=0), depth, free)


def draw(store: Store, execution: Execution, pin: PinJob, budget: Budget) -> None:
    run, plan = execution.run, execution.plan
    old = top_up.offered(store, plan, pin.reuse)
    whole = cost(store, plan, pin.repeats, old)
    is_new = not samples.outcome_counts(store, run)
    note = f"Pinning takes {whole.phrase}." if is_new and whole.calls else ""
    if old:
        asking = f"{count(len(old.probe), 'unchanged case')} show whether the last pin still holds."
        execution.probe(old.probe, f"{note} {asking}" if note else "")
        if old.agrees(store, run, plan, budget):
            old.copy(store, run, plan.repeats)
        else:
            warn("pin_drawn_afresh", run=old.source)
            old, note = None, f"Pinning takes {cost(store, plan, pin.repeats, None).phrase}."
    execution.draw(note=note)
    if samples.outcome_counts(store, run).keys() & {"passed", "failed"}:
        is_whole = _deepen(store, execution, pin.repeats, budget, old)
        if pin.by_noise and is_whole and repeats.is_noisy(store, run):
            _deepen(store, execution, NOISY_PIN, budget, old)


def _deepen(
    store: Store, execution: Execution, wanted: int, budget: Budget, old: TopUp | None
) -> bool:
    """Returns whether the cap allowed all of it."""
    plan, free = execution.plan, old.answers if old else ()
    depths = range(wanted, plan.repeats, -1)
    costs = ((depth, repeats.deepening_cost(store, plan, depth, free)) for depth in depths)
    depth, due = next((each for each in costs if each[1].fits(budget)), (plan.repeats, Estimate()))
    if depth < wanted and plan.target.is_live:
        warn("pin_cut_short", cap=budget.cap, depth=depth, wanted=wanted)
    if depth > plan.repeats and plan.target.is_live:
        if old:
            old.copy(store, execution.run, depth)
        execution.deepen(depth, f"Drawing it to {depth} repeats takes {due.phrase}.")
    return depth >= wanted
