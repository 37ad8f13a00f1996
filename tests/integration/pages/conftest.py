import functools
import sys

import pytest
import streamlit as st
from streamlit.components.v2 import manifest_scanner
from streamlit.runtime.pages_manager import PagesManager

from pages.parts import markup

# Each AppTest would read the metadata of every installed package again.
SCAN_ONCE = functools.cache(manifest_scanner.scan_component_manifests)


@pytest.fixture(autouse=True)
def _as_the_server_has_it(monkeypatch, tmp_path):
    monkeypatch.setenv("SLICEWATCH_DB", str(tmp_path / "store.db"))
    monkeypatch.setattr(manifest_scanner, "scan_component_manifests", SCAN_ONCE)
    monkeypatch.setattr(PagesManager, "uses_pages_directory", False)
    # AppTest can't read a custom component, so its HTML is drawn plainly.
    monkeypatch.setattr(markup, "show_linked", lambda macro, key="", **v: markup.show(macro, **v))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest replaces it
    st.cache_resource.clear()
