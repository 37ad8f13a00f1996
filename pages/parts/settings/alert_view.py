"""The channels that alerts go to."""

import streamlit as st

from pages.parts import confirm, controls, frame, markup
from slicewatch import monitoring, store
from slicewatch.context import Context

_FIELDS = {
    "pagerduty": ("Address, if not the usual one", "Routing key"),
    "slack": ("Incoming webhook address", None),
    "webhook": ("Address", "Secret that signs the body, if you want one"),
}


def show_channels(ctx: Context) -> None:
    markup.note("A retired or stale judge, a stopped or failed scheduled job, a due backfill.")
    pressed = markup.show_linked(
        "settings.channels", rows=store.alerts.channels(ctx), kinds=monitoring.alerts.KINDS
    )
    verb, _, name = (pressed or "").partition(" ")
    with st.container(), frame.explained():
        if verb == "test":
            with st.spinner("Sending…"):
                monitoring.alerts.send_test(ctx, name)
            markup.notice("ok", f'"{name}" took the test.')
        if verb == "remove":
            said = f'"{name}" gets no more alerts, and its address and key are deleted.'
            confirm.ask(said, "Remove it", lambda ctx: monitoring.api.remove_channel(ctx, name))
    with st.container(border=True), frame.explained():
        st.subheader("Add a channel", anchor=False)
        _edit(ctx)


def _edit(ctx: Context) -> None:
    kind = st.selectbox(
        "Kind", list(_FIELDS), format_func=monitoring.alerts.KINDS.__getitem__, width=320
    )
    # A new form after each save, so that no key stays in the browser.
    with st.form(f"channel-{kind}-{st.session_state.get('saves', 0)}", border=False):
        with st.container(horizontal=True):
            name = st.text_input("Name", kind, 60, width=220)
            address, key = (
                st.text_input(label, max_chars=2000, type="password", autocomplete="off")
                if label
                else ""
                for label in _FIELDS[kind]
            )
        markup.note("The address and the key are stored encrypted, and never shown again.")
        pressed = controls.submit("Save channel", type="primary")

    def save(ctx: Context, name: str) -> None:
        monitoring.alerts.save_channel(ctx, name, kind, address, key)
        st.session_state["saves"] = st.session_state.get("saves", 0) + 1
        markup.say_next("ok", f'Saved "{name}".')
        st.rerun()

    if pressed:
        taken = (each.name for each in store.alerts.channels(ctx))
        confirm.unless_new(ctx, "a channel", name, taken, save)
