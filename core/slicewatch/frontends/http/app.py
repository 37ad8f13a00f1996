"""The service: its routes, and errors as JSON."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from slicewatch.context import Context
from slicewatch.frontends.http import jobs, releases, suites, traces
from slicewatch.frontends.http.guard import OPEN_PATHS, Guard
from slicewatch.frontends.http.replies import problem, reply
from slicewatch.model.errors import NotAllowed, NotFound, SlicewatchError, StoreError
from slicewatch.model.messages import explained

#: What the server hands to this service. The rest is the dashboard's.
PATHS = ("/v1/{rest:path}", "/health", "/openapi.json")
_STATUSES = ((NotFound, 404), (NotAllowed, 403), (StoreError, 503), (SlicewatchError, 400))
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "Bad input. `detail` names the cause and the fix."},
    401: {"description": "The token is missing or revoked."},
    403: {"description": "The token may only read."},
    404: {"description": "Nothing has that name or id."},
    413: {"description": "The body is too large."},
    422: {"description": "A field is missing or has the wrong type."},
}


def build(ctx: Context) -> FastAPI:
    """Each request gets `ctx` with its token's holder as the actor."""
    # FastAPI's own documentation pages load their scripts from elsewhere.
    app = FastAPI(title="Slicewatch", version=version("slicewatch"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, ctx=ctx)
    app.add_exception_handler(SlicewatchError, _explained)
    app.add_exception_handler(RequestValidationError, _malformed)
    documented = [Depends(HTTPBearer(auto_error=False))]  # Guard is what checks it
    for part in (suites, jobs, releases, traces):
        app.include_router(part.router, prefix="/v1", dependencies=documented, responses=_REFUSALS)
    for path in OPEN_PATHS:
        app.get(path, include_in_schema=path == "/health")(health)
    return app


def health() -> Response:
    return reply({"status": "ok"})


def _explained(_request: Request, error: Any) -> Response:
    status = next(code for kind, code in _STATUSES if isinstance(error, kind))
    return problem(status, explained(error))


def _malformed(_request: Request, error: Any) -> Response:
    first = error.errors()[0]
    if isinstance(first.get("input"), bytes):
        return problem(422, 'Send the body as JSON, with "Content-Type: application/json".')
    return problem(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
