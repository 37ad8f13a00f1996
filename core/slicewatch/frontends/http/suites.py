"""Routes over suites, their cases and their judges."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from slicewatch import jobs, judges, monitoring, suites, traces
from slicewatch.frontends.http.replies import Caller, Creator, Limit, Offset, reply
from slicewatch.frontends.launching import Body
from slicewatch.judges.calibration import Bars, Calibration
from slicewatch.monitoring.drift import SeriesKind
from slicewatch.traces.traffic import Coverage

router = APIRouter()
Days = Annotated[int, Query(ge=1, le=3_650)]


class NewSuite(Body):
    name: str
    prompt: str


class Cases(Body):
    cases: list[dict[str, Any]] = Field(description="Rows of a case table.")


class CalibrationRequest(Body):
    judge_id: str
    audit_set: str
    min_spearman: float = Field(Bars.min_spearman, gt=0, le=1)
    min_kappa: float = Field(Bars.min_kappa, gt=0, le=1)
    on_fail: Literal["retire_judge_and_page", "report"] = "retire_judge_and_page"
    suite: str | None = Field(None, description="Needed if several suites have this judge.")


@router.get("/suites")
def list_suites(ctx: Caller) -> Response:
    return reply({"suites": suites.api.summaries(ctx)})


@router.post("/suites", status_code=201)
def create_suite(ctx: Creator, asked: NewSuite) -> Response:
    return reply({"suite": suites.api.create(ctx, asked.name, asked.prompt)}, 201)


@router.get("/suites/{suite:path}/cases")
def list_cases(ctx: Caller, suite: str, limit: Limit = 100, offset: Offset = 0) -> Response:
    cases = suites.api.stored(ctx, suite).cases
    return reply({"total": len(cases), "cases": [c.written() for c in cases[offset:][:limit]]})


@router.post("/suites/{suite:path}/cases")
def add_cases(ctx: Creator, suite: str, asked: Cases) -> Response:
    """A case with a known id replaces that one. If one is refused, none is stored."""
    return reply(suites.api.add_rows(ctx, suite, asked.cases))


@router.get("/suites/{suite:path}/coverage", response_model=Coverage)
def read_coverage(ctx: Caller, suite: str, days: Days = 90) -> Response:
    return reply(traces.traffic.coverage(ctx, suites.api.stored(ctx, suite), days))


@router.get("/suites/{suite:path}/drift")
def read_drift(
    ctx: Caller, suite: str, kind: SeriesKind | None = None, days: Days = 30
) -> Response:
    """The four lights, and with `kind` that drift's series."""
    return reply(monitoring.api.drift_of(ctx, suite, kind, days))


@router.get("/suites/{suite:path}")
def read_suite(ctx: Caller, suite: str) -> Response:
    return reply(suites.api.stored(ctx, suite).definition.written())


@router.post("/regression/judges/calibrate", response_model=Calibration)
def calibrate_judge(ctx: Caller, asked: CalibrationRequest) -> Response:
    """Answers when the judge has scored every item. `passed` is false unless it is trusted."""
    bars, may_retire = Bars(asked.min_spearman, asked.min_kappa), asked.on_fail != "report"
    job = judges.api.calibrate(
        ctx.but(waits=True),
        [asked.judge_id],
        asked.audit_set,
        bars,
        asked.suite,
        may_retire=may_retire,
    )
    (found,) = jobs.api.result_of(ctx, job)
    return reply(found.to_dict() | {"passed": found.state == "trusted"})
