"""Runs, pins and gates as the HTTP API and MCP ask for them and report them."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ConfigDict, Field

from slicewatch import gate, jobs, releases, runs
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.budget import RunOptions
from slicewatch.model.gate_settings import Layer
from slicewatch.model.messages import with_action
from slicewatch.model.release import Release
from slicewatch.model.run import Progress, Run
from slicewatch.model.spec import Spec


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

    @property
    def options(self) -> RunOptions:
        return RunOptions(repeats=self.repeats, max_cost=self.max_cost, max_calls=self.max_calls)

    def start(self, ctx: Context) -> str:
        return runs.api.run(ctx, self.suite, self.target, self.options)


class GateRequest(RunRequest):
    #: A target or a run. By default, the pinned baseline.
    baseline: str | None = None
    layer: Layer = "full"

    def start(self, ctx: Context) -> str:
        return gate.api.gate(ctx, self.suite, self.target, self.baseline, self.layer, self.options)


@dataclass(frozen=True)
class JobReport:
    job: str
    status: Literal["queued", "running", "done", "failed"]
    progress: Progress | None
    error: str | None
    run: Run
    #: Of a gate that is done.
    release: Release | None


def job(ctx: Context, name: str) -> JobReport:
    """Its id is its run's. A job that was cancelled or cut off has failed."""
    # The job is read first: if it has ended by then, so has the run.
    found, run = jobs.api.of_run(ctx, name), runs.api.get(ctx, name)
    if found and found.is_active:
        status: Any = found.status
        waiting = Progress(
            run=name,
            target=run.target,
            step="sampling",
            done=run.samples,
            total=run.planned,
            errors=0,
        )
        return JobReport(name, status, found.progress or waiting, None, run, None)
    if found.status == "done" if found else run.status == "finished":
        release = (
            releases.reviews.load_release(ctx, found.release) if found and found.release else None
        )
        return JobReport(name, "done", None, None, run, release)
    told = found and found.error and with_action(found.error, found.action)
    error = run.stop_reason or told or run.commonest_error
    return JobReport(
        name, "failed", None, error or f"The run is {run.status}, with no outcome.", run, None
    )
