"""Who has signed in, and which pages they may open. Without sign-in, everyone is an admin."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from pages.parts import markup
from slicewatch.model import actor
from slicewatch.model.actor import Actor
from slicewatch.model.errors import NotAllowed, SlicewatchError
from slicewatch.services import sign_in

# A rater labels blind, so every page that shows a score is closed to them.
_OF_RATERS = ("labelling",)
_OF_ADMINS = ("settings",)


def require_sign_in() -> None:
    """Ends the script unless the visitor has a role, so that nothing else is drawn or read."""
    actor.look_up_with(_visitor)
    try:
        _visitor()
    except SlicewatchError as refusal:
        st.set_page_config(page_title="Sign in · Slicewatch")
        is_known = bool(st.user.get("is_logged_in"))
        # A broken sign-in file is not for strangers to read.
        said = str(refusal) if isinstance(refusal, NotAllowed) else "Sign-in is set up wrongly."
        markup.show("common.empty", title="Slicewatch", message=said)
        with st.container(horizontal=True, horizontal_alignment="center"):
            if st.button("Sign out" if is_known else "Sign in", type="primary"):
                st.logout() if is_known else st.login()
        st.stop()


def may_open(page: str) -> bool:
    role = actor.current().role
    return page in _OF_RATERS if role == "rater" else role == "admin" or page not in _OF_ADMINS


def check(page: str) -> None:
    if not may_open(page):
        raise NotAllowed(f"A {actor.current().role} can't open this page. Ask an admin.")


def show_visitor() -> None:
    if (visitor := actor.current()).signed_in:
        with st.sidebar:
            markup.note(f"{visitor.name} · {visitor.role}")
            st.button("Sign out", on_click=st.logout, icon=":material/logout:", type="tertiary")


def _visitor() -> Actor | None:
    if get_script_run_ctx(suppress_warning=True) is None:
        return None
    if (settings := sign_in.of_this_server()) is None:
        return None
    if not st.user.get("is_logged_in"):
        raise NotAllowed("Sign in with your organisation's account.")
    return settings.actor_for(st.user.to_dict())
