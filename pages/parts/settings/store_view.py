"""The store itself: its health, its backup, and how its receipts are anchored."""

import tempfile
from pathlib import Path

import streamlit as st

from pages.parts import frame, markup
from slicewatch.monitoring import doctor
from slicewatch.receipts import timestamps
from slicewatch.store import backups
from slicewatch.store.database import Store


def show_store(store: Store) -> None:
    encrypted = bool(store.file and store.file.key)
    markup.note(f"{store.location}{', encrypted with SQLCipher' if encrypted else ''}")
    with st.container(horizontal=True):
        advice = "The store, your keys, the providers that you have set up, and local models."
        checking = st.button("Check everything", icon=":material/stethoscope:", help=advice)
        st.download_button(
            "Download a backup",
            lambda: _backup(store),
            "slicewatch.backup",
            on_click="ignore",
            icon=":material/download:",
        )
    with st.container():
        if checking:
            with st.spinner("Checking…"):
                markup.show("settings.findings", findings=list(doctor.examine(store.location)))
    st.header("Receipts", anchor=False)
    anchors = timestamps.anchors(store)
    with st.form("anchors"), frame.explained():
        address = st.text_input("Where you publish them", anchors.address or "", 2000)
        advice = "RFC 3161. It is sent the hash of each new receipt."
        authority = st.text_input("Timestamp authority", anchors.authority or "", 2000, help=advice)
        if st.form_submit_button("Save"):
            timestamps.set_anchors(store, address, authority)
            markup.notice("ok", "Saved. New receipts use these.")


def _backup(store: Store) -> bytes:
    # Beside the store, since the system's temporary folder may be open to more people.
    store.location.work_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store.location.work_folder) as folder:
        backups.back_up(store, Path(folder, "backup"))
        return Path(folder, "backup").read_bytes()
