"""All that leans on Streamlit's private names: sign-in for files and links, and three habits."""

import json
import re
import time
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import net_util
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.pages_manager import PagesManager
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks

from slicewatch.admin import sign_in
from slicewatch.context import Context
from slicewatch.model.errors import SlicewatchError

_FILES = ("/media/", "/_stcore/upload_file/")
_WAY_BACK = "slicewatch_way_back"
_SECONDS_TO_SIGN_IN, _LONGEST_LINK = 900, 2_000
_SECONDS_TO_FETCH = 60


class SignInMiddleware:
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


def change_habits() -> None:
    # Seeing a folder named pages, it would greet a first deep link with "Page not found".
    PagesManager.uses_pages_directory = False
    # For a foreign origin, it would ask the network and the internet for this machine's address.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    _let_downloads_be_fetched()


def _let_downloads_be_fetched() -> None:
    """It drops a file that a click made within two draws, and progress draws all the time."""
    unused = MediaFileManager._get_inactive_file_ids
    since: dict[str, float] = {}

    def long_unused(manager: MediaFileManager) -> set[str]:
        now, found = time.monotonic(), unused(manager)
        for file in since.keys() - found:
            del since[file]
        return {file for file in found if now - since.setdefault(file, now) > _SECONDS_TO_FETCH}

    MediaFileManager._get_inactive_file_ids = long_unused  # type: ignore[method-assign, assignment]
