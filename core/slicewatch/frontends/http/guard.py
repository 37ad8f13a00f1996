"""What stands before every route: the token, its scope, and the size of the body."""

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slicewatch import store
from slicewatch.context import Context
from slicewatch.frontends.http.replies import problem
from slicewatch.model import limits
from slicewatch.model.actor import Actor, Role
from slicewatch.model.errors import StoreError

OPEN_PATHS = ("/health", "/v1/health")
TOO_LARGE = f"The body is over the limit of {limits.REQUEST_BYTES // limits.MIB} MiB. Split it."


class Guard:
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
        if holder is None or scheme.lower() != "bearer":
            advice = 'Send "Authorization: Bearer TOKEN". "slicewatch tokens create" makes one.'
            refusal = problem(401, advice, {"WWW-Authenticate": "Bearer"})
        elif holder.scope != "write" and scope["method"] not in ("GET", "HEAD"):
            refusal = problem(403, "This token may only read. Use one with the write scope.")
        elif (body := await _body(headers, receive)) is None:
            refusal = problem(413, TOO_LARGE)
        else:
            role: Role = "admin" if holder.scope == "write" else "viewer"
            caller = self._ctx.but(actor=Actor(f"token {holder.name}", role, signed_in=True))
            return await self._app({**scope, "caller": caller}, _replaying(body, receive), send)
        return await refusal(scope, receive, send)


async def _body(headers: Headers, receive: Receive) -> bytes | None:
    """None if it is too large, whether or not it said so."""
    stated, body = headers.get("content-length", ""), bytearray()
    if stated.isdecimal() and int(stated) > limits.REQUEST_BYTES:
        return None
    while len(body) <= limits.REQUEST_BYTES:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    return bytes(body) if len(body) <= limits.REQUEST_BYTES else None


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
