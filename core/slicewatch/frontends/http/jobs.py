"""Routes that start long work, and read runs."""

from typing import Literal

from fastapi import APIRouter, Response

from slicewatch import baselines, gate, jobs, runs
from slicewatch.context import Context
from slicewatch.frontends import launching
from slicewatch.frontends.http.replies import Caller, Creator, Limit, Offset, SuiteFilter, reply
from slicewatch.frontends.launching import GateRequest, Job, RunRequest
from slicewatch.model.run import Run

router = APIRouter()


@router.post("/runs", status_code=202, response_model=Job)
def start_run(ctx: Creator, asked: RunRequest) -> Response:
    return _accepted(ctx, runs.api.run(ctx, **dict(asked)))


@router.post("/gates", status_code=202, response_model=Job)
def start_gate(ctx: Creator, asked: GateRequest) -> Response:
    return _accepted(ctx, gate.api.gate(ctx, **dict(asked)))


@router.post("/baselines", status_code=202, response_model=Job)
def pin_baseline(ctx: Creator, asked: RunRequest) -> Response:
    return _accepted(ctx, baselines.api.pin_target(ctx, **dict(asked)))


@router.get("/jobs/{job}", response_model=Job)
def read_job(ctx: Caller, job: str) -> Response:
    """Poll until `status` is done or failed."""
    return reply(launching.job(ctx, job))


@router.get("/runs")
def list_runs(ctx: Caller, suite: SuiteFilter, limit: Limit = 100) -> Response:
    return reply({"runs": runs.api.newest_first(ctx, suite, limit)})


@router.get("/runs/{run}", response_model=Run)
def read_run(ctx: Caller, run: str) -> Response:
    return reply(runs.api.get(ctx, run))


@router.get("/runs/{run}/samples")
def list_samples(
    ctx: Caller,
    run: str,
    slice: str = "all",
    outcome: Literal["passed", "failed", "error", "unscored"] | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    reader = runs.api.samples(ctx, run)
    keys = reader.keys(runs.browse.SampleFilter(slice, outcome))
    return reply({"total": len(keys), "samples": list(reader.read(keys[offset:][:limit]))})


@router.post("/runs/{run}/cancel", status_code=202, response_model=Job)
def cancel_run(ctx: Caller, run: str) -> Response:
    jobs.api.cancel(ctx, run)
    return _accepted(ctx, run)


def _accepted(ctx: Context, job: str) -> Response:
    return reply(launching.job(ctx, job), 202, {"Location": f"/v1/jobs/{job}"})
