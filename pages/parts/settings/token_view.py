"""The HTTP API's tokens."""

import streamlit as st

from pages.parts import confirm, frame, markup
from slicewatch import store
from slicewatch.context import Context


def show_tokens(ctx: Context) -> None:
    markup.note('"slicewatch serve" answers under /v1, and describes itself at /openapi.json.')
    if revoked := markup.show_linked("settings.tokens", rows=store.tokens.every(ctx)):
        said = f'Whatever uses the token "{revoked}" is refused from now on.'
        confirm.ask(said, "Revoke it", lambda ctx: store.tokens.revoke(ctx, revoked))
    if new := st.session_state.pop("new token", None):
        markup.notice("ok", "Copy the token now. It is never shown again.")
        st.code(new, None)
    with st.form("token"), frame.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name", max_chars=60, placeholder="Such as ci")
            scope = st.selectbox("Scope", store.tokens.SCOPES, width=160)
            pressed = st.form_submit_button("Create token", type="primary")
        if pressed:
            st.session_state["new token"] = store.tokens.create(ctx, name.strip(), scope)
            st.rerun()
