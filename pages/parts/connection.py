"""The store that this dashboard shows."""

from pathlib import Path

import streamlit as st

from slicewatch.store.database import Store, store_path


def current_store() -> Store:
    return _open(store_path(None))


@st.cache_resource(show_spinner=False)
def _open(path: Path) -> Store:
    return Store(path)
