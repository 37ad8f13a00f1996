"""How deep a run is drawn: a gate's first look, and a pin."""

from collections.abc import Container
from dataclasses import replace
from statistics import fmean

from slicewatch.model.dimensions import scored_among
from slicewatch.model.run import AUTO_DEPTHS, FULL_DEPTH, STEADY_PIN, UNLIMITED, Depth, SampleKey
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.stats.power import sample_variance
from slicewatch.store.database import Store

_MOST_STEADY_VARIANCE = 0.04


def is_noisy(store: Store, run: str) -> bool:
    """By the mean variance within a case, in any dimension. Without repeats, it may be."""
    graders = graders_of(store, run)
    tallies = scoresheet(store, run, graders, graders.suite.by_id).tally(Depth(UNLIMITED))
    variances = [
        fmean(map(sample_variance, repeated))
        for name in scored_among(tallies)
        if (repeated := [c.values for c in tallies[name].values() if len(c.values) > 1])
    ]
    return max(variances, default=1) > _MOST_STEADY_VARIANCE


def for_a_gate(store: Store | None, plan: Plan, baseline_run: str | None) -> Plan:
    """A baseline that has yet to run is taken to be noisy."""
    if not plan.auto or plan.spec.deterministic:
        return plan
    is_steady = store and baseline_run and not is_noisy(store, baseline_run)
    return plan if is_steady else replace(plan, repeats=AUTO_DEPTHS[1])


def is_chosen_by_noise(plan: Plan) -> bool:
    return plan.suite.definition.gate.is_auto and not plan.spec.deterministic


def for_a_pin(plan: Plan) -> int:
    """Depth serves the test, so where none is made the suite's repeats are enough."""
    if plan.suite.definition.gate.rule != "test" or plan.spec.deterministic:
        return plan.repeats
    return max(plan.repeats, STEADY_PIN if is_chosen_by_noise(plan) else FULL_DEPTH)


def deepening_cost(
    store: Store | None, plan: Plan, depth: int, free: Container[SampleKey] = ()
) -> Estimate:
    """`free` are the answers that need no call."""
    calls = plan.calls_to_reach(dict.fromkeys(plan.suite.by_id, depth))
    if free:
        calls = {
            c: sum((c, n) not in free for n in range(depth - due, depth))
            for c, due in calls.items()
        }
    return estimate(store, plan, calls)
