"""What the HTTP API and MCP share. Their callers name stored suites, and never a file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ConfigDict, Field

from slicewatch.execution import browse, workers
from slicewatch.execution.estimate import estimate
from slicewatch.execution.plan import Plan, create_run, plan_run
from slicewatch.execution.source import SuiteSource
from slicewatch.gate import baselines, layers
from slicewatch.gate.decide import finished_run, load_release
from slicewatch.judges.notices import with_judges
from slicewatch.model import limits
from slicewatch.model.budget import Budget
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import suggest
from slicewatch.model.release import Layer, Release
from slicewatch.model.run import ACTIVE, Progress, Run
from slicewatch.model.spec import Spec
from slicewatch.monitoring import drift
from slicewatch.monitoring.overview import standing
from slicewatch.store import releases, runs, suites
from slicewatch.store.database import Store
from slicewatch.suites import case_import
from slicewatch.suites.sources import stored_suite


class Body(Spec):
    # FastAPI silences a warning of pydantic's only while it builds its routes.
    model_config = ConfigDict(defer_build=False)


class RunRequest(Body):
    suite: str
    #: One of the suite's, or PROVIDER/MODEL.
    target: str
    repeats: int | None = Field(None, ge=1, le=limits.REPEATS)
    #: These can lower the suite's caps, and never raise them.
    max_cost: float | None = Field(None, gt=0, le=1e9)
    max_calls: int | None = Field(None, ge=1, le=10**9)


class GateRequest(RunRequest):
    #: A target or a run. By default, the pinned baseline.
    baseline: str | None = None
    layer: Layer = "full"


@dataclass(frozen=True)
class Job:
    job: str
    status: Literal["queued", "running", "done", "failed"]
    progress: Progress | None
    error: str | None
    run: Run
    #: Of a gate that is done.
    release: Release | None


def suite_summaries(store: Store) -> list[dict[str, Any]]:
    found = []
    for name in suites.names(store):
        suite, last = suites.current(store, name), releases.newest_first(store, name, limit=1)
        found.append(
            {
                "suite": name,
                "cases": len(suite.cases),
                "variables": suite.variables,
                "slices": list(suite.slices),
                "targets": list(suite.definition.targets),
                "baseline": releases.pinned_run(store, name),
                "release": last[0].id if last else None,
                "verdict": last[0].verdict if last else None,
            }
        )
    return found


def source_of(store: Store, suite: str) -> SuiteSource:
    source = stored_suite(store, suite)
    source.save(store)
    return source


def add_cases(store: Store, suite: str, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Rows of a case table. One with a known id replaces that case."""
    stored = source_of(store, suite).suite
    table = case_import.read_cases(stored, "request.json", json.dumps(rows).encode())
    planned = case_import.plan_import(stored, table, {})
    planned.carry_out(store)
    counts = {
        name: getattr(planned, name) for name in ("added", "changed", "unchanged", "left_out")
    }
    return {"suite": suite, "ids": [case.id for case in planned.cases], **counts}


def drift_of(store: Store, suite: str, kind: str | None, days: int) -> dict[str, Any]:
    stored = source_of(store, suite).suite
    series = drift.series(store, stored, kind, days, None, None) if kind else []
    return {"suite": suite, "lights": standing(store, suite).lights, "series": series}


def launch_run(store: Store, asked: RunRequest) -> Job:
    plan, budget = _planned(store, asked)
    estimate(store, plan).check_against(budget)
    return _launched(store, create_run(store, plan, caps=budget.caps))


def launch_pin(store: Store, asked: RunRequest) -> Job:
    plan, budget = _planned(store, asked)
    return _launched(store, baselines.prepare_target(store, plan, asked.repeats, budget))


def launch_gate(store: Store, asked: GateRequest) -> Job:
    plan, budget = _planned(store, asked)
    baseline = _baseline(store, plan, asked)
    return _launched(store, layers.prepare(store, plan, baseline, asked.layer, budget))


def job(store: Store, job_id: str) -> Job:
    """A job is a run in a detached process, so it outlives the server."""
    run = with_judges(store, browse.get_run(store, job_id))
    if run.status in ACTIVE or browse.awaits_outcome(store, job_id):
        status: Any = "queued" if run.status == "queued" else "running"
        return Job(job_id, status, browse.progress_of(store, run), None, run, None)
    decided, plan = releases.newest_first(store, candidate_run=job_id), runs.get(store, job_id).plan
    pinned = any(pin.run == job_id for pin in releases.pins(store, run.suite))
    if run.status != "finished" or (plan.gate and not decided) or (plan.pin and not pinned):
        error = (
            run.stop_reason or run.commonest_error or f"The run is {run.status}, with no outcome."
        )
        return Job(job_id, "failed", None, error, run, None)
    return Job(
        job_id, "done", None, None, run, load_release(store, decided[-1].id) if decided else None
    )


def _planned(store: Store, asked: RunRequest) -> tuple[Plan, Budget]:
    plan = plan_run(stored_suite(store, asked.suite), asked.target, asked.repeats)
    gate = plan.suite.definition.gate
    cost = min(filter(None, (asked.max_cost, gate.max_cost)), default=None)
    calls = min(filter(None, (asked.max_calls, gate.max_calls)), default=None)
    return plan, Budget(cost, calls)


def _baseline(store: Store, plan: Plan, asked: GateRequest) -> Plan | str:
    name, targets = asked.baseline, plan.suite.definition.targets
    if name is None:
        return baselines.pinned_run(store, asked.suite)
    if name in targets:
        return plan_run(plan.source, name, asked.repeats)
    if runs.find(store, name):
        return finished_run(store, name, asked.suite).run
    raise InputError(
        f'The baseline "{name}" is neither a target nor a run. {suggest(name, targets, "Targets")}'
    )


def _launched(store: Store, run: str) -> Job:
    workers.hand_over(store, run)
    return job(store, run)
