"""The store that this dashboard shows, as the present visitor uses it."""

import os
import secrets
import time

import streamlit as st

from slicewatch.model.actor import Actor
from slicewatch.model.errors import NotAllowed
from slicewatch.services import sign_in
from slicewatch.services.context import Context, account

_SECONDS_OF_A_DOUBLE_CLICK = 1.0


def current_context() -> Context:
    shared = _open(os.environ.get("SLICEWATCH_DB"))
    return shared.but(actor=visitor(), key=st.session_state.get("request key"))


def visitor() -> Actor:
    """Without sign-in, whoever started the server."""
    if (settings := sign_in.of_this_server()) is None:
        return account()
    if not st.user.get("is_logged_in"):
        raise NotAllowed("Sign in with your organisation's account.")
    return settings.actor_for(st.user.to_dict())


def note_press() -> None:
    st.session_state["pressed at"] = time.monotonic()


def renew_request_key() -> None:
    """Both halves of a double-click get one key, so that services act once."""
    last = st.session_state.get("pressed at")
    if last is None or time.monotonic() - last > _SECONDS_OF_A_DOUBLE_CLICK:
        st.session_state["request key"] = secrets.token_hex(8)


@st.cache_resource(show_spinner=False)
def _open(address: str | None) -> Context:
    return Context(address, Actor("anyone", "viewer"))
