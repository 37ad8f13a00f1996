"""Carries a stored run on to what it was started for: a pin, a release, or nothing more."""

from typing import Any

from slicewatch.execution import workers
from slicewatch.execution.browse import replay_of
from slicewatch.execution.ownership import owning
from slicewatch.execution.plan import Plan
from slicewatch.execution.runner import ready_to_resume, run_plainly
from slicewatch.gate import baselines, layers
from slicewatch.gate.decide import load_release
from slicewatch.model.budget import Budget
from slicewatch.model.errors import InputError
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.release import Layer, Release
from slicewatch.model.run import OnProgress
from slicewatch.store import releases, runs
from slicewatch.store.database import Store
from slicewatch.store.schema import RunRow
from slicewatch.suites.sources import present_settings


def resume(
    store: Store,
    run: str,
    concurrency: int | None = None,
    on_progress: OnProgress | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
) -> None:
    """Draws the samples that are missing or were errors. Finished work is left as it is."""
    row = owner_of(store, runs.get(store, run))
    if row.status == "finished":
        return _conclude(store, row)
    plan = ready_to_resume(store, row.id, concurrency)
    budget = _budget(store, row, plan.suite.definition.gate, max_cost, max_calls)
    if row.plan.pin:
        baselines.carry_out(store, row.id, plan, budget, on_progress)
    elif row.plan.gate:
        layers.carry_out(store, row.id, plan, budget, on_progress)
    else:
        run_plainly(store, row.id, plan, budget, on_progress)
    return None


def owner_of(store: Store, row: RunRow) -> RunRow:
    """The candidate of the gate that a run is only a part of, or else the run itself."""

    def parts(each: RunRow) -> tuple[str | None, ...]:
        asked = each.plan.gate or {}
        live_baseline = asked["baseline"] if asked.get("live_baseline") else None
        return live_baseline, replay_of(each), each.plan.unedited

    if row.plan.gate or row.plan.pin:
        return row
    return next((e for e in runs.newest_first(store, row.suite) if row.id in parts(e)), row)


def release_of(store: Store, run: str) -> Release | None:
    """The verdict of the gate that a run is part of, as it was first given."""
    row = owner_of(store, runs.get(store, run))
    decided = releases.newest_first(store, candidate_run=row.id)
    is_gate = row.plan.gate and not row.plan.pin
    return load_release(store, decided[-1].id) if is_gate and decided else None


def _conclude(store: Store, row: RunRow) -> None:
    """For a process that was killed between its last sample and its pin or verdict."""
    with owning(store, row.id):
        if asked := row.plan.pin:
            if all(pin.run != row.id for pin in releases.pins(store, row.suite)):
                baselines.prepare_run(store, row.id, Budget(), 1, release=asked["release"])
        elif row.plan.gate and not releases.newest_first(store, candidate_run=row.id):
            layers.conclude(store, row.id)


def _budget(
    store: Store, row: RunRow, then: GateSettings, max_cost: float | None, max_calls: int | None
) -> Budget:
    """The caps that the run began with, unless the suite's were lowered since."""
    now = present_settings(store, row.suite)
    caps: dict[str, Any] = {}
    for name, given in (("max_cost", max_cost), ("max_calls", max_calls)):
        began = row.plan.caps.get(name) or getattr(then, name)
        changed = getattr(now, name) if getattr(now, name) != getattr(then, name) else None
        caps[name] = min(filter(None, (began, changed)), default=None) if given is None else given
    return then.budget(**caps)


def launch_gate(store: Store, plan: Plan, layer: Layer) -> str:
    """In a detached process, against the pinned baseline."""
    baseline = baselines.pinned_run(store, plan.suite.name)
    run = layers.prepare(store, plan, baseline, layer, plan.suite.definition.gate.budget())
    workers.hand_over(store, run)
    return run


def launch_pin(
    store: Store,
    run: str,
    repeats: int | None = None,
    release: Release | None = None,
) -> None:
    """In a detached process, if the run has to be drawn deeper."""
    if release:
        baselines.check_promotable(release)
    elif stop := baselines.standing_stop(store, run):
        raise InputError(f"{stop.release} stopped this run. Override it before you pin the run.")
    promoted = release.release if release else None
    budget = present_settings(store, runs.get(store, run).suite).budget()
    if baselines.prepare_run(store, run, budget, repeats, release=promoted):
        workers.hand_over(store, run)
