"""Who has signed in, and which pages they may open. Without sign-in, everyone is an admin."""

import streamlit as st

from pages.parts import markup
from pages.parts.connection import sign_out, visitor
from slicewatch.model.errors import NotAllowed, SignedOut, SlicewatchError

# A rater labels blind, so every page that shows a score is closed to them.
_OF_RATERS = ("labelling",)
_OF_ADMINS = ("settings",)
_SECONDS_BETWEEN_CHECKS = 10


def require_sign_in() -> None:
    """Ends the script unless the visitor has a role, so that nothing else is drawn or read."""
    try:
        visitor()
    except SlicewatchError as refusal:
        st.set_page_config(page_title="Sign in · Slicewatch")
        is_known = bool(st.user.get("is_logged_in")) and not isinstance(refusal, SignedOut)
        # A broken sign-in file is not for strangers to read.
        said = str(refusal) if isinstance(refusal, NotAllowed) else "Sign-in is set up wrongly."
        markup.show("common.empty", title="Slicewatch", message=said)
        with st.container(horizontal=True, horizontal_alignment="center"):
            if st.button("Sign out" if is_known else "Sign in", type="primary"):
                sign_out() if is_known else st.login()
        st.stop()


def may_open(page: str) -> bool:
    role = visitor().role
    return page in _OF_RATERS if role == "rater" else role == "admin" or page not in _OF_ADMINS


def check(page: str) -> None:
    if page == "overview" and not may_open(page):
        st.switch_page(f"pages/views/{_OF_RATERS[0]}.py", query_params=st.query_params.to_dict())
    if not may_open(page):
        raise NotAllowed(f"A {visitor().role} can't open this page. Ask an admin.")


def show_visitor() -> None:
    if (who := visitor()).signed_in:
        with st.sidebar:
            markup.note(f"{who.name} · {who.role}")
            st.button("Sign out", on_click=sign_out, icon=":material/logout:", type="tertiary")
            _close_when_signed_out()


@st.fragment(run_every=_SECONDS_BETWEEN_CHECKS)
def _close_when_signed_out() -> None:
    """A tab that nobody touches must not go on showing its page."""
    try:
        visitor()
    except SlicewatchError:
        st.rerun()
