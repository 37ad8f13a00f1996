"""The HTTP API's tokens."""

import streamlit as st

from pages.parts import frame, markup
from slicewatch.store import tokens
from slicewatch.store.database import Store


def show_tokens(store: Store) -> None:
    markup.note('"slicewatch serve" answers under /v1, and describes itself at /openapi.json.')
    if revoked := markup.show_linked("settings.tokens", rows=tokens.every(store)):
        tokens.revoke(store, revoked)
        st.rerun()
    if new := st.session_state.pop("new token", None):
        markup.notice("ok", "Copy the token now. It is never shown again.")
        st.code(new, None)
    with st.form("token"), frame.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name", max_chars=60, placeholder="Such as ci")
            scope = st.selectbox("Scope", tokens.SCOPES, width=160)
            pressed = st.form_submit_button("Create token", type="primary")
        if pressed:
            st.session_state["new token"] = tokens.create(store, name.strip(), scope)
            st.rerun()
