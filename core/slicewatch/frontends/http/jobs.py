"""Routes that start long work, and read runs."""

from typing import Literal

from fastapi import APIRouter, Response

from slicewatch.execution import background, browse
from slicewatch.frontends.http.replies import Limit, Offset, Stored, SuiteFilter, reply
from slicewatch.judges.notices import with_judges
from slicewatch.model.run import Run
from slicewatch.services import remote
from slicewatch.services.remote import GateRequest, Job, RunRequest

router = APIRouter()


@router.post("/runs", status_code=202, response_model=Job)
def start_run(store: Stored, asked: RunRequest) -> Response:
    return _accepted(remote.launch_run(store, asked))


@router.post("/gates", status_code=202, response_model=Job)
def start_gate(store: Stored, asked: GateRequest) -> Response:
    return _accepted(remote.launch_gate(store, asked))


@router.post("/baselines", status_code=202, response_model=Job)
def pin_baseline(store: Stored, asked: RunRequest) -> Response:
    return _accepted(remote.launch_pin(store, asked))


@router.get("/jobs/{job}", response_model=Job)
def read_job(store: Stored, job: str) -> Response:
    """Poll until `status` is done or failed."""
    return reply(remote.job(store, job))


@router.get("/runs")
def list_runs(store: Stored, suite: SuiteFilter, limit: Limit = 100) -> Response:
    return reply({"runs": browse.list_runs(store, suite, limit)})


@router.get("/runs/{run}", response_model=Run)
def read_run(store: Stored, run: str) -> Response:
    return reply(with_judges(store, browse.get_run(store, run)))


@router.get("/runs/{run}/samples")
def list_samples(
    store: Stored,
    run: str,
    slice: str = "all",
    outcome: Literal["passed", "failed", "error", "unscored"] | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    reader = browse.SampleReader(store, run)
    keys = reader.keys(browse.SampleFilter(slice, outcome))
    return reply({"total": len(keys), "samples": list(reader.read(keys[offset:][:limit]))})


@router.post("/runs/{run}/cancel", status_code=202, response_model=Job)
def cancel_run(store: Stored, run: str) -> Response:
    background.cancel(store, run)
    return _accepted(remote.job(store, run))


def _accepted(job: Job) -> Response:
    return reply(job, 202, {"Location": f"/v1/jobs/{job.job}"})
