"""The store itself: its health, its backup, and how its receipts are anchored."""

import streamlit as st

from pages.parts import frame, markup
from slicewatch import admin, receipts
from slicewatch.context import Context


def show_store(ctx: Context) -> None:
    markup.note(admin.api.described(ctx))
    with st.container(horizontal=True):
        advice = "The store, your keys, the providers that you have set up, and local models."
        checking = st.button("Check everything", icon=":material/stethoscope:", help=advice)
        st.download_button(
            "Download a backup",
            lambda: admin.api.backup_content(ctx),
            "slicewatch.backup",
            on_click="ignore",
            icon=":material/download:",
        )
    with st.container():
        if checking:
            with st.spinner("Checking…"):
                markup.show("settings.findings", findings=admin.api.examine(ctx))
    st.header("Receipts", anchor=False)
    anchors = receipts.timestamps.anchors(ctx)
    with st.form("anchors"), frame.explained():
        address = st.text_input("Where you publish them", anchors.address or "", 2000)
        advice = "RFC 3161. It is sent the hash of each new receipt."
        authority = st.text_input("Timestamp authority", anchors.authority or "", 2000, help=advice)
        if st.form_submit_button("Save"):
            receipts.timestamps.set_anchors(ctx, address, authority)
            markup.notice("ok", "Saved. New receipts use these.")
