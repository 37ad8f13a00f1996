"""What the gate's kinds of work would cost on one target."""

from slicewatch.execution.estimate import Estimate
from slicewatch.execution.plan import Plan
from slicewatch.gate import baselines
from slicewatch.gate.replay import trace_run
from slicewatch.gate.sampler import first_look
from slicewatch.store.database import Store


def costs(store: Store | None, plan: Plan) -> dict[str, Estimate]:
    full = first_look(store, [plan], "full")
    deeper = baselines.deepening(store, plan, baselines.usual_depth(plan))
    replay = trace_run.cost(store, plan) if store else None
    return {
        "smoke": first_look(store, [plan], "smoke"),
        "full": full,
        "redraws_at_most": deeper,
        "pin": full + deeper,
    } | ({"replay": replay} if replay else {})
