"""Routes that start long work, and read runs, releases and receipts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from slicewatch import baselines, jobs, receipts, releases, reports, runs, store
from slicewatch.context import Context
from slicewatch.frontends import launching
from slicewatch.frontends.http.replies import Caller, Creator, Limit, Offset, SuiteFilter, reply
from slicewatch.frontends.launching import GateRequest, JobReport, RunRequest
from slicewatch.model.release import Release
from slicewatch.model.run import EVERY_BRANCH, GitFilter, Run

router = APIRouter()
Format = Literal["html", "markdown", "json", "junit", "csv", "cases"]
GitName = Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")]


@router.post("/runs", status_code=202, response_model=JobReport)
def start_run(ctx: Creator, asked: RunRequest) -> Response:
    return _accepted(ctx, asked.start(ctx))


@router.post("/gates", status_code=202, response_model=JobReport)
def start_gate(ctx: Creator, asked: GateRequest) -> Response:
    return _accepted(ctx, asked.start(ctx))


@router.post("/baselines", status_code=202, response_model=JobReport)
def pin_baseline(ctx: Creator, asked: RunRequest) -> Response:
    return _accepted(ctx, baselines.api.pin_target(ctx, asked.suite, asked.target, asked.options))


@router.get("/jobs/{job}", response_model=JobReport)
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


@router.post("/runs/{run}/cancel", status_code=202, response_model=JobReport)
def cancel_run(ctx: Caller, run: str) -> Response:
    jobs.api.cancel(ctx, run)
    return _accepted(ctx, run)


def _accepted(ctx: Context, job: str) -> Response:
    return reply(launching.job(ctx, job), 202, {"Location": f"/v1/jobs/{job}"})


@router.get("/releases")
def list_releases(
    ctx: Caller, suite: SuiteFilter, limit: Limit = 100, branch: GitName = "", commit: GitName = ""
) -> Response:
    names = ("suite", "verdict", "headline", "layer", "created_at", "git_branch", "git_commit")
    at = GitFilter(branch or EVERY_BRANCH, commit)
    now = {run: each.word for run, each in store.standing.by_run(ctx, suite, at).items()}
    found = [
        {"release": line.id, "standing": now[line.candidate_run]}
        | {"overridden": now[line.candidate_run] == "overridden"}
        | {name: getattr(line, name) for name in names}
        for line in store.releases.newest_first(ctx, suite, limit=limit, at=at)
    ]
    return reply({"releases": found})


@router.get("/releases/{release}", response_model=Release)
def read_release(ctx: Caller, release: str) -> Response:
    return reply(releases.reviews.load_release(ctx, release).to_dict())


@router.get("/releases/{release}/report")
def read_report(ctx: Caller, release: str, format: Format = "html") -> Response:
    return _file(ctx, release, format)


@router.get("/releases/{release}/receipt")
def read_receipt(ctx: Caller, release: str) -> Response:
    """The DSSE envelope."""
    return Response(receipts.api.get(ctx, release).envelope, media_type="application/json")


@router.get("/releases/{release}/bundle")
def read_bundle(ctx: Caller, release: str) -> Response:
    receipts.api.get(ctx, release)
    return _file(ctx, release, "bundle")


@router.get("/receipt-key")
def read_key() -> Response:
    """The public key of this server's receipts, as PEM."""
    return Response(receipts.api.public_key()[0], media_type="text/plain")


def _file(ctx: Context, release: str, kind: str) -> Response:
    found = reports.api.of_release(ctx, releases.reviews.load_release(ctx, release))[kind]
    headers = {"Content-Disposition": f'attachment; filename="{found.file_name}"'}
    return Response(found.content(), headers=headers, media_type=found.media_type)
