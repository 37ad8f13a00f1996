"""The store that this dashboard shows, as the present visitor uses it."""

import math
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import streamlit as st

from slicewatch.admin import sign_in
from slicewatch.context import Context, account
from slicewatch.erasure import api as erasure_api
from slicewatch.model.actor import Actor
from slicewatch.model.phrases import ZONE

_SECONDS_OF_A_DOUBLE_CLICK = 1.0


@dataclass
class _Request:
    """Presses that share its key act once."""

    key: str = field(default_factory=lambda: secrets.token_hex(8))
    #: When the last draw that had a press ended. None while one is going on.
    ended_at: float | None = -math.inf


def current_context() -> Context:
    with suppress(KeyError, ValueError, OSError):
        ZONE.set(ZoneInfo(st.context.timezone) if st.context.timezone else None)
    request = st.session_state.get("request")
    return _shared().copy_with(actor=visitor(), key=request.key if request else None)


def visitor() -> Actor:
    """Without sign-in, whoever started the server."""
    if (settings := sign_in.of_this_server()) is None:
        return account()
    return sign_in.visitor(_shared(), settings, st.user.to_dict())


def sign_out() -> None:
    if st.user.get("is_logged_in"):
        sign_in.sign_out(_shared(), st.user.to_dict())
    st.logout()


def drop_what_was_erased() -> None:
    """From what pages keep in memory, also if another process erased it."""
    seen, now = _erasures_seen(), erasure_api.count_so_far(current_context())
    if seen.setdefault("count", now) != now:
        st.cache_resource.clear()
        _erasures_seen()["count"] = now


@st.cache_resource(show_spinner=False)
def _erasures_seen() -> dict[str, int]:
    return {}


def note_press() -> None:
    st.session_state["request"].ended_at = None


@contextmanager
def one_request() -> Iterator[None]:
    """A press that comes while another is carried out, or just after it, gets the same key."""
    request = st.session_state.setdefault("request", _Request())
    ended = request.ended_at
    if ended is not None and time.monotonic() - ended > _SECONDS_OF_A_DOUBLE_CLICK:
        request = st.session_state["request"] = _Request()
    try:
        yield
    finally:
        if request.ended_at is None:
            request.ended_at = time.monotonic()


def _shared() -> Context:
    return _open(os.environ.get("SLICEWATCH_DB"))


@st.cache_resource(show_spinner=False)
def _open(address: str | None) -> Context:
    return Context(address, Actor("anyone", "viewer"))
