"""The routes by which CI publishes and takes what it needs, and the server's own figures."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from slicewatch import monitoring, store, suites, team
from slicewatch.frontends.http.replies import Caller, reply

router, metrics = APIRouter(), APIRouter()
_JSON = "application/json"
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_A_FILE = {"requestBody": {"content": {"application/octet-stream": _BYTES}}}


@router.post("/releases", openapi_extra=_A_FILE)
async def publish(
    ctx: Caller, request: Request, pull_request: Annotated[int | None, Query(ge=1, le=10**9)] = None
) -> Response:
    """A release's bundle. It is decided again from its evidence, and stored once."""
    given = await request.body(), pull_request
    may_override = request.scope["token_scope"] == "write"
    found = await run_in_threadpool(team.api.receive, ctx, *given, may_override=may_override)
    said = {name: getattr(found, name) for name in ("release", "verdict", "override", "review")}
    return reply(said | {"url": f"{request.base_url}releases?release={found.release}"})


@router.post("/baseline-files", openapi_extra=_A_FILE)
async def pin_a_baseline_file(ctx: Caller, request: Request) -> Response:
    is_pinned = await run_in_threadpool(team.api.receive_baseline, ctx, await request.body())
    return reply({"is_pinned": is_pinned})


@router.get("/suites/{suite:path}/baseline")
def get_baseline_file(
    ctx: Caller, suite: str, judge: Annotated[list[str] | None, Query(max_length=50)] = None
) -> Response:
    """With the trust in its judges, and in those that are named."""
    name = store.suites.current(ctx, suite).name
    return Response(team.api.baseline_for_ci(ctx, name, judge or []), media_type=_JSON)


@router.get("/suites/{suite:path}/said")
def get_what_people_said(ctx: Caller, suite: str, commit: str = "", target: str = "") -> Response:
    """Overruled flags, and the spot checks of a commit."""
    return reply(team.api.said_of(ctx, suite, commit, target).model_dump(mode="json"))


@router.get("/suites/{suite:path}/edits")
def get_edits(ctx: Caller, suite: str) -> Response:
    """The cases and thresholds that are not yet in git."""
    return Response(suites.write_back.edits_of(ctx, suite).content(), media_type=_JSON)


@metrics.get("/metrics", response_class=Response)
def get_metrics(ctx: Caller) -> Response:
    """For Prometheus."""
    return Response(monitoring.metrics.exposition(ctx), media_type="text/plain; version=0.0.4")
