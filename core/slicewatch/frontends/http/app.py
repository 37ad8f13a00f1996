"""The service: the token and size that every request is checked for, and errors as JSON."""

import re
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slicewatch import store
from slicewatch.context import Context
from slicewatch.frontends.http import runs, suites, team
from slicewatch.frontends.http.replies import problem, reply
from slicewatch.model import limits
from slicewatch.model.actor import Actor, Role
from slicewatch.model.errors import NotAllowed, NotFound, SlicewatchError, StoreError
from slicewatch.model.messages import explained

OPEN_PATHS = ("/health", "/v1/health")
#: What the server hands to this service. The rest is the dashboard's.
PATHS = ("/v1/{rest:path}", "/health", "/metrics", "/openapi.json")
_STATUSES = ((NotFound, 404), (NotAllowed, 403), (StoreError, 503), (SlicewatchError, 400))
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "Bad input. `detail` names the cause and the fix."},
    401: {"description": "The token is missing or revoked."},
    403: {"description": "The token's scope does not allow this."},
    404: {"description": "Nothing has that name or id."},
    413: {"description": "The body is too large."},
    422: {"description": "A field is missing or has the wrong type."},
}


class TokenMiddleware:
    def __init__(self, app: ASGIApp, ctx: Context) -> None:
        self._app = app
        self._ctx = ctx

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            holder = await run_in_threadpool(store.tokens.holder, self._ctx, token.strip())
        except StoreError:
            return await problem(503, "The store can't be read just now.")(scope, receive, send)
        is_evidence = scope["path"] in ("/v1/releases", "/v1/baseline-files")
        most = limits.PUBLISHED_BYTES if is_evidence else limits.REQUEST_BYTES
        if holder is None or scheme.lower() != "bearer":
            advice = 'Send "Authorization: Bearer TOKEN". "slicewatch tokens create" makes one.'
            refusal = problem(401, advice, {"WWW-Authenticate": "Bearer"})
        elif holder.scope == "feedback" and not _is_feedback(scope):
            refusal = problem(403, "This token may only send feedback.")
        elif holder.scope == "read" and scope["method"] not in ("GET", "HEAD"):
            refusal = problem(403, "This token may only read. Use one with the write or ci scope.")
        elif holder.scope == "ci" and not (
            scope["method"] in ("GET", "HEAD") or _is_a_release(scope)
        ):
            refusal = problem(403, "This token may only read, and publish releases.")
        elif (body := await _body(headers, receive, most)) is None:
            refusal = problem(413, f"The body is over the limit of {most // limits.MIB} MiB.")
        else:
            role: Role = "viewer" if holder.scope == "read" else "admin"
            caller = self._ctx.copy_with(actor=Actor(f"token {holder.name}", role, signed_in=True))
            known = {**scope, "caller": caller, "token_scope": holder.scope}
            return await self._app(known, _replaying(body, receive), send)
        return await refusal(scope, receive, send)


def _is_a_release(scope: Scope) -> bool:
    return (scope["method"], scope["path"]) == ("POST", "/v1/releases")


def _is_feedback(scope: Scope) -> bool:
    return scope["method"] == "POST" and bool(re.fullmatch("/v1/suites/.+/feedback", scope["path"]))


async def _body(headers: Headers, receive: Receive, most: int) -> bytes | None:
    """None if it is too large, whether or not it said so."""
    stated, body = headers.get("content-length", ""), bytearray()
    if stated.isdecimal() and int(stated) > most:
        return None
    while len(body) <= most:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    return bytes(body) if len(body) <= most else None


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay


def build(ctx: Context) -> FastAPI:
    """Each request gets `ctx` with its token's holder as the actor."""
    # FastAPI's own documentation pages load their scripts from elsewhere.
    app = FastAPI(title="Slicewatch", version=version("slicewatch"), docs_url=None, redoc_url=None)
    app.add_middleware(TokenMiddleware, ctx=ctx)
    app.add_exception_handler(SlicewatchError, _explained)
    app.add_exception_handler(RequestValidationError, _malformed)
    documented = [Depends(HTTPBearer(auto_error=False))]  # Guard is what checks it
    for part in (team, suites, runs):
        app.include_router(part.router, prefix="/v1", dependencies=documented, responses=_REFUSALS)
    app.include_router(team.metrics, dependencies=documented, responses=_REFUSALS)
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
