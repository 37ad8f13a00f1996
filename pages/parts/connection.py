"""The store that this dashboard shows."""

import streamlit as st

from slicewatch.store.database import Store
from slicewatch.store.location import locate


def current_store() -> Store:
    return _open(locate(None).address)


@st.cache_resource(show_spinner=False)
def _open(address: str) -> Store:
    return Store(locate(address))
