"""Carries a stored run on to what it was started for: a pin, a release, or nothing more."""

from slicewatch.gate import baselines, layers
from slicewatch.gate.release import Layer, Release
from slicewatch.runs import workers
from slicewatch.runs.plan import Plan
from slicewatch.runs.results import OnProgress
from slicewatch.runs.runner import ready_to_resume, run_plainly
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.targets.budget import Budget


def resume(
    store: Store,
    run: str,
    concurrency: int | None = None,
    on_progress: OnProgress | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
) -> None:
    """Draws the samples that are missing or were errors. A finished run is left as it is."""
    row = runs.get(store, run)
    if row.status == "finished":
        return
    plan = ready_to_resume(store, run, concurrency)
    caps = row.plan.get("caps", {})
    budget = plan.suite.definition.gate.budget(
        caps.get("max_cost") if max_cost is None else max_cost,
        caps.get("max_calls") if max_calls is None else max_calls,
    )
    if row.plan.get("pin"):
        baselines.carry_out(store, run, plan, budget, on_progress)
    elif row.plan.get("gate"):
        layers.carry_out(store, run, plan, budget, on_progress)
    else:
        run_plainly(store, run, plan, budget, on_progress)


def launch_gate(store: Store, plan: Plan, layer: Layer) -> str:
    """In a detached process, against the pinned baseline."""
    baseline = baselines.pinned_run(store, plan.suite.name)
    run = layers.prepare(store, plan, baseline, layer, plan.suite.definition.gate.budget())
    workers.hand_over(store, run)
    return run


def launch_pin(
    store: Store,
    run: str,
    budget: Budget,
    repeats: int | None = None,
    release: Release | None = None,
) -> None:
    """In a detached process, if the run has to be drawn deeper."""
    if release:
        baselines.check_promotable(release)
    promoted = release.release if release else None
    if baselines.prepare_run(store, run, budget, repeats, release=promoted):
        workers.hand_over(store, run)
