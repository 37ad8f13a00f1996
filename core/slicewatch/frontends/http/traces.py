"""Routes that take in production traces."""

import json
import zlib
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from starlette.concurrency import run_in_threadpool

from slicewatch import store, traces
from slicewatch.context import Context
from slicewatch.frontends.http.guard import TOO_LARGE
from slicewatch.frontends.http.replies import Caller, problem, reply
from slicewatch.frontends.launching import Body
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.traces.importer import TraceImport

router = APIRouter()
_PROTOBUF = "application/x-protobuf"
_OTLP_BODY = {
    "content": {"application/json": {"schema": {"type": "object"}}, _PROTOBUF: {}},
    "required": True,
}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Traces(Body):
    traces: list[dict[str, Any]]


@router.post("/suites/{suite:path}/traces", response_model=TraceImport)
def add_traces(ctx: Caller, suite: str, asked: Traces) -> Response:
    """Rows of the plain table, or records of any format that a file may have."""
    return reply(
        traces.receiver.receive_records(ctx, store.suites.current(ctx, suite), asked.traces)
    )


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
    is_protobuf = request.headers.get("content-type", "").startswith(_PROTOBUF)
    return await run_in_threadpool(_receive, ctx, suite or x_slicewatch_suite, body, is_protobuf)


def _receive(ctx: Context, suite: str | None, body: bytes, is_protobuf: bool) -> Response:
    from google.protobuf import json_format, message
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

    if suite is None:
        raise InputError('Name the suite in the header "x-slicewatch-suite", or with ?suite=.')
    try:
        if is_protobuf:
            document = json_format.MessageToDict(service.ExportTraceServiceRequest.FromString(body))
        else:
            document = json.loads(body, parse_constant=str)
    except (message.DecodeError, ValueError, RecursionError):
        raise InputError("The body is not OTLP in the format that its Content-Type says.") from None
    found = traces.receiver.receive_otlp(ctx, store.suites.current(ctx, suite), document)
    answer = service.ExportTraceServiceResponse()
    if found.skipped:
        answer.partial_success.rejected_spans = found.skipped
        said = " ".join(found.lines[1:])
        answer.partial_success.error_message = said.encode(errors="replace").decode()
    if is_protobuf:
        return Response(answer.SerializeToString(), media_type=_PROTOBUF)
    return Response(json_format.MessageToJson(answer), media_type="application/json")
