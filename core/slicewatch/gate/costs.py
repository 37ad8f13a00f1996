"""What the gate's kinds of work would cost on one target."""

from slicewatch.gate import pinning, repeats, top_up
from slicewatch.gate.replay import trace_run
from slicewatch.gate.sampler import first_look
from slicewatch.model.run import AUTO_DEPTHS, NOISY_PIN
from slicewatch.runs.estimate import Estimate
from slicewatch.runs.plan import Plan
from slicewatch.store import releases
from slicewatch.store.database import Store


def costs(store: Store | None, plan: Plan) -> dict[str, Estimate]:
    pinned = releases.pinned_run(store, plan.suite.name) if store else None
    gated, depth = repeats.for_a_gate(store, plan, pinned), repeats.for_a_pin(plan)
    by_noise = plan.auto and repeats.is_chosen_by_noise(plan)
    old = top_up.offered(store, plan)
    found = {
        "smoke": first_look(store, [gated], "smoke"),
        "full": first_look(store, [gated], "full"),
        "redraws_at_most": repeats.deepening_cost(
            store, gated, AUTO_DEPTHS[-1] if by_noise else depth
        ),
        "pin": pinning.cost(store, plan, depth, old),
        "pin_if_noisy": pinning.cost(store, plan, NOISY_PIN, old) if by_noise else None,
        "pin_afresh": pinning.cost(store, plan, depth, None) if old else None,
        "replay": trace_run.cost(store, plan) if store else None,
    }
    return {work: cost for work, cost in found.items() if cost}
