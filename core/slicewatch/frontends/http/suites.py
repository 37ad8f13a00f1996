"""Routes over suites: their cases, their judges and their traces."""

import zlib
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from slicewatch import jobs, judges, monitoring, store, suites, traces
from slicewatch._util.texts import whole_characters
from slicewatch.context import Context
from slicewatch.formats.entry import Feedback
from slicewatch.formats.otlp import PROTOBUF, document_in
from slicewatch.frontends.http.replies import (
    TOO_LARGE,
    Caller,
    Creator,
    Limit,
    Offset,
    problem,
    reply,
)
from slicewatch.frontends.launching import Body
from slicewatch.judges.calibration import Bars, Calibration
from slicewatch.model import limits
from slicewatch.model.errors import InputError, NotFound
from slicewatch.monitoring.drift import SeriesKind
from slicewatch.traces.importer import TraceImport
from slicewatch.traces.traffic import Coverage

router = APIRouter()
Days = Annotated[int, Query(ge=1, le=3_650)]
_OTLP_BODY = {
    "content": {"application/json": {"schema": {"type": "object"}}, PROTOBUF: {}},
    "required": True,
}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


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
        ctx.copy_with(waits=True),
        [asked.judge_id],
        asked.audit_set,
        bars,
        asked.suite,
        may_retire=may_retire,
    )
    (found,) = jobs.api.result_of(ctx, job)
    return reply(found.to_dict() | {"passed": found.state == "trusted"})


class Traces(Body):
    traces: list[dict[str, Any]]


@router.post("/suites/{suite:path}/traces", response_model=TraceImport)
def add_traces(ctx: Caller, suite: str, asked: Traces) -> Response:
    """Rows of the plain table, or records of any format that a file may have."""
    return reply(
        traces.receiver.receive_records(ctx, store.suites.current(ctx, suite), asked.traces)
    )


class Verdict(Body):
    trace: str = Field(description="Its id. The trace itself may come later.")
    name: str = Field(description='Such as "thumbs".')
    value: float = Field(ge=0, le=1)
    comment: str | None = None
    user: str | None = Field(None, description="A later verdict replaces this user's earlier one.")


@router.post("/suites/{suite:path}/feedback")
def add_feedback(ctx: Caller, suite: str, asked: Verdict) -> Response:
    given = Feedback(**asked.model_dump(exclude_none=True))
    if suite not in store.suites.names(ctx):  # whoever sends this is not to learn the others
        raise NotFound("There is no such suite. Check its name.")
    traces.feedback.receive(ctx, store.suites.current(ctx, suite), given)
    return reply({"trace": asked.trace, "name": asked.name})


@router.get("/suites/{suite:path}/falls")
def list_falls(ctx: Caller, suite: str) -> Response:
    falls = store.live.falls_of(ctx, store.suites.current(ctx, suite).name)
    return reply({"falls": [each.to_dict() for each in falls]})


@router.post("/traces", openapi_extra={"requestBody": _OTLP_BODY})
async def export_otlp(
    ctx: Caller,
    request: Request,
    suite: str | None = None,
    x_slicewatch_suite: Annotated[str | None, Header()] = None,
) -> Response:
    """OTLP over HTTP, as protobuf or JSON. The header or the query names the suite."""
    body = await request.body()
    if request.headers.get("content-encoding", "").lower() in ("gzip", "deflate"):
        try:
            body = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, limits.REQUEST_BYTES + 1)
        except zlib.error:
            raise InputError("The body is not packed as its Content-Encoding says.") from None
        if len(body) > limits.REQUEST_BYTES:
            return problem(413, TOO_LARGE)
    is_protobuf = request.headers.get("content-type", "").startswith(PROTOBUF)
    return await run_in_threadpool(_receive, ctx, suite or x_slicewatch_suite, body, is_protobuf)


def _receive(ctx: Context, suite: str | None, body: bytes, is_protobuf: bool) -> Response:
    from google.protobuf import json_format
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

    if suite is None:
        raise InputError('Name the suite in the header "x-slicewatch-suite", or with ?suite=.')
    document = document_in(body, is_protobuf)
    found = traces.receiver.receive_otlp(ctx, store.suites.current(ctx, suite), document)
    answer = service.ExportTraceServiceResponse()
    if found.skipped:
        answer.partial_success.rejected_spans = found.skipped
        said = " ".join(found.lines[1:])
        answer.partial_success.error_message = whole_characters(said)
    if is_protobuf:
        return Response(answer.SerializeToString(), media_type=PROTOBUF)
    return Response(json_format.MessageToJson(answer), media_type="application/json")
