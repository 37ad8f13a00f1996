"""Shows the start of an uploaded table, and asks what each column is."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.parts import markup
from slicewatch.disk.files import OTHER_ENCODINGS
from slicewatch.disk.tables.table import Layout
from slicewatch.model import limits

_SEPARATORS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"}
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


def choose_layout(upload: UploadedFile) -> Layout:
    """Drawn before the file is read, so that it can mend one that can't be."""
    suffix, key = upload.name.lower().rpartition(".")[2], upload.file_id
    encoding = separator = row = None
    with st.container(horizontal=True):
        if suffix != "xlsx":
            encoding = st.selectbox(
                "Encoding",
                OTHER_ENCODINGS,
                None,
                key=f"encoding-{key}",
                placeholder="UTF-8",
                accept_new_options=True,
                width=240,
            )
        found: dict[str, Any] = {"placeholder": "Found by itself", "width": 190}
        if suffix in ("csv", "tsv", "txt"):
            separator = st.selectbox(
                "Separator",
                list(_SEPARATORS),
                None,
                _SEPARATORS.__getitem__,
                key=f"separator-{key}",
                **found,
            )
        if "json" not in suffix:
            last = limits.ROWS_ABOVE_HEADER + 1
            row = st.number_input("Header row", 1, last, None, key=f"header-{key}", **found)
    return Layout(encoding, separator, row)
