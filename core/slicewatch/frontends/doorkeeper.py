"""What Streamlit's sign-in leaves open: its files, and the way back to a link."""

import json
import re
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks

from slicewatch.admin import sign_in
from slicewatch.context import Context
from slicewatch.model.errors import SlicewatchError

_FILES = ("/media/", "/_stcore/upload_file/")
_WAY_BACK = "slicewatch_way_back"
_SECONDS_TO_SIGN_IN, _LONGEST_LINK = 900, 2_000


class Doorkeeper:
    def __init__(self, app: ASGIApp, ctx: Context) -> None:
        self._app = app
        self._ctx = ctx

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = Request(scope), scope["path"]
        if path.startswith(_FILES) and not await run_in_threadpool(self._is_signed_in, request):
            return await PlainTextResponse("Sign in first.", 403)(scope, receive, send)

        async def send_amended(message: Message) -> None:
            if message["type"] == "http.response.start":
                _amend(request, MutableHeaders(scope=message))
            await send(message)

        return await self._app(scope, receive, send_amended)

    def _is_signed_in(self, request: Request) -> bool:
        cookie = _get_signed_cookie_with_chunks(request.cookies, USER_COOKIE_NAME)
        claims: dict[str, Any] = json.loads(cookie) if cookie else {}
        try:
            settings = sign_in.of_this_server()
            return bool(settings and sign_in.visitor(self._ctx, settings, claims))
        except SlicewatchError:
            return False


def _amend(request: Request, headers: MutableHeaders) -> None:
    path = request.scope["path"]
    if path.startswith(_FILES):
        headers["cache-control"] = "no-store"
    elif path == "/auth/login":
        came_from = urlsplit(request.headers.get("referer", "")[:_LONGEST_LINK])
        _keep(headers, quote(f"{came_from.path}?{came_from.query}", safe=""), _SECONDS_TO_SIGN_IN)
    elif path == "/oauth2callback" and "location" in headers:
        # Only a page of ours: never another host, as //host would be.
        link = urlsplit(unquote(request.cookies.get(_WAY_BACK, "")))
        if re.fullmatch("/[a-z]*", link.path):
            headers["location"] = f"{link.path}?{quote(link.query, safe='=&%+')}".removesuffix("?")
        _keep(headers, "", 0)


def _keep(headers: MutableHeaders, link: str, seconds: int) -> None:
    headers.append(
        "set-cookie", f"{_WAY_BACK}={link}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax"
    )
