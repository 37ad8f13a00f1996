"""Shows the start of an uploaded table, and asks what each column is."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.parts import markup
from slicewatch.disk.files import ENCODINGS

_PREVIEW_ROWS = 3
_MOST_MAPPED_COLUMNS = 60


def choose(
    table: Any,
    key: str,
    meanings: Callable[[str], Sequence[str]],
    describe: Callable[[str], str] = str,
) -> dict[str, str]:
    """`meanings` gives what a column could be. A column that is left out gets an empty name."""
    markup.show("goldens.preview", rows=table.rows[:_PREVIEW_ROWS], columns=table.columns)
    st.subheader("What each column is", anchor=False)
    with st.container(horizontal=True):
        return {
            column: st.selectbox(
                markup.plain(column),
                list(dict.fromkeys([column, *meanings(column), ""])),
                format_func=lambda name: describe(name) if name else "(leave out)",
                key=f"{key}-{column}",
                width=190,
            )
            for column in table.columns[:_MOST_MAPPED_COLUMNS]
        }


def choose_encoding(upload: UploadedFile) -> str | None:
    """Only for a file that is not UTF-8. Nothing is guessed."""
    try:
        upload.getvalue().decode()
    except UnicodeDecodeError:
        if not upload.name.lower().endswith(".xlsx"):
            options, key = ENCODINGS[1:], f"encoding-{upload.file_id}"
            return st.selectbox(
                "Encoding", options, None, key=key, accept_new_options=True, width=240
            )
    return None
