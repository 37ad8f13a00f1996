"""Buttons that hand out a file. A click on one does not draw the page again."""

from collections.abc import Callable
from typing import Any

import streamlit as st

#: As a function, it is only made once it is asked for.
Content = str | bytes | Callable[[], str | bytes]


def button(label: str, content: Content, file_name: str, **options: Any) -> None:
    icon = ":material/download:"
    st.download_button(label, content, file_name, on_click="ignore", icon=icon, **options)


def menu(*files: tuple[str, Content, str]) -> None:
    """Each has what `button` takes."""
    with st.popover("Download", icon=":material/download:"):
        for label, content, file_name in files:
            st.download_button(label, content, file_name, on_click="ignore", width="stretch")
