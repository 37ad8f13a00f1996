"""Calls the team's server, with the token in SLICEWATCH_TOKEN."""

import os
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from slicewatch._util.addresses import is_a_url, is_loopback
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line

TOKEN = "SLICEWATCH_TOKEN"
#: One that was there is waited for longer, since it is likely to be starting again.
_PATIENCE_IF_ABSENT, _PATIENCE_IF_LOST, _SECONDS_FOR_A_REPLY = 10, 90, 660
_PASSING = (429, 502, 503, 504)


class Server:
    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/")
        self._is_gone = self._was_there = False

    def page_of(self, release: str) -> str:
        return f"{self.address}/releases?release={release}"

    def of_suite(self, suite: str, what: str, **asked: Any) -> bytes:
        return self.call("GET", f"suites/{quote(suite, safe='')}/{what}", None, **asked)

    def call(self, method: str, path: str, content: bytes | None, **asked: Any) -> bytes:
        """Raises InputError. Every route that it is used for may be called twice."""
        import httpx

        headers = {"Authorization": f"Bearer {self._token()}"}
        given = {name: value for name, value in asked.items() if value is not None}
        timeout, failed_at = httpx.Timeout(_SECONDS_FOR_A_REPLY, connect=10), 0.0
        while True:
            try:
                url = f"{self.address}/v1/{path}"
                reply = httpx.request(
                    method, url, content=content, params=given, headers=headers, timeout=timeout
                )
                self._was_there, cause = True, _detail_of(reply)
                if reply.is_success:
                    return reply.content
                if reply.status_code not in _PASSING:
                    raise InputError(f"{self.address} refuses it. {cause}")
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                self._was_there |= isinstance(
                    error, httpx.ReadError | httpx.WriteError | httpx.RemoteProtocolError
                )
                cause = f"{one_line(str(error), 200) or type(error).__name__}."
            failed_at = failed_at or time.monotonic()
            patience = _PATIENCE_IF_LOST if self._was_there else _PATIENCE_IF_ABSENT
            if self._is_gone or time.monotonic() - failed_at > patience:
                self._is_gone = True
                raise InputError(f"{self.address} can't be reached: {cause}")
            time.sleep(1)

    def _token(self) -> str:
        try:
            parts = urlsplit(self.address)
        except ValueError:
            parts = urlsplit("")
        if not is_a_url(self.address) or not parts.hostname or parts.username or parts.query:
            raise InputError("Write the server's address as https://evals.example.com.")
        if parts.scheme == "http" and not is_loopback(parts.hostname):
            raise InputError(f"A token is sent to {parts.hostname} only over https.")
        token = os.environ.get(TOKEN, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise InputError(f'Set {TOKEN}. On the server, "slicewatch tokens create" makes one.')
        return token


def _detail_of(reply: Any) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return "" if reply.is_success else one_line(str(reply.json()["detail"]), 600)
    return f'It answered {reply.status_code}. Is "slicewatch serve" behind that address?'
