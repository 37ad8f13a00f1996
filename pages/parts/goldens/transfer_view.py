"""Cases in from a file, and cases or the whole suite out as files."""

import streamlit as st

from pages.parts import controls, frame, markup
from pages.parts.goldens.desk import Desk
from slicewatch import services
from slicewatch.model.phrases import count, file_stem
from slicewatch.services.cases import (
    RESERVED_COLUMNS,
    SUFFIXES,
    TAG_PREFIX,
    WRITTEN_SUFFIXES,
    Table,
)

_PREVIEW_ROWS = 5
_MOST_MAPPED_COLUMNS = 60


def show_import(desk: Desk) -> None:
    upload = st.file_uploader("A table of cases", list(SUFFIXES), key=f"upload-{desk.suite.name}")
    if upload is None:
        markup.note(
            "You see a preview first. A case whose id is already in the suite replaces that one."
        )
        return
    table = services.cases.read_table(desk.suite, upload.name, upload.getvalue())
    markup.show("goldens.preview", rows=table.rows[:_PREVIEW_ROWS], columns=table.columns)
    st.subheader("What each column is", anchor=False)
    planned = services.cases.plan_import(
        desk.suite, table, _choose_mapping(desk, table, upload.file_id)
    )
    counts = (
        f"{planned.added:,} new, {planned.changed:,} changed and {planned.unchanged:,} unchanged"
    )
    markup.notice("ok", f"Ready to import: {counts}.")
    for line in planned.left_out:
        markup.notice("error", f"Left out: {line}")
    if controls.button(f"Import {count(len(planned.cases), 'case')}", type="primary"):
        services.cases.import_planned(desk.ctx, planned)
        desk.go(f"Imported: {counts}.")


def _choose_mapping(desk: Desk, table: Table, upload: str) -> dict[str, str]:
    known = [*desk.suite.definition.prompt_variables, *RESERVED_COLUMNS]

    def describe(name: str) -> str:
        plain = name in RESERVED_COLUMNS or name.startswith(TAG_PREFIX)
        return "(leave out)" if not name else name if plain else f"variable {{{{{name}}}}}"

    mapping = {}
    with st.container(horizontal=True):
        for column in table.columns[:_MOST_MAPPED_COLUMNS]:
            as_tag = TAG_PREFIX + column.lower().removeprefix(TAG_PREFIX)
            options = list(dict.fromkeys([column, *known, as_tag, ""]))
            mapping[column] = st.selectbox(
                markup.plain(column),
                options,
                format_func=describe,
                key=f"{upload}-{column}",
                width=210,
            )
    return mapping


def show_export(desk: Desk) -> None:
    stem = file_stem(desk.suite.name)
    whole, cases = st.columns(2)
    with whole, st.container(border=True, height="stretch"), frame.explained():
        st.subheader("The whole suite", anchor=False)
        exported = services.suites.export(desk.ctx, desk.suite.name)
        markup.note(
            "Files to commit. They run from the command line with the same hashes, and hold no key."
        )
        for note in exported.notes:
            markup.notice("error", note)
        st.download_button(
            "Download the suite",
            exported.zipped,
            f"{stem}.zip",
            type="primary",
            on_click="ignore",
            icon=":material/download:",
        )
        st.code(exported.files["suite.yaml"].decode(), "yaml")
    with cases, st.container(border=True, height="stretch"), frame.explained():
        st.subheader("The cases alone", anchor=False)
        name = f"{stem}-cases{st.selectbox('Format', WRITTEN_SUFFIXES)}"
        st.download_button(
            "Download the cases",
            services.cases.export(desk.suite, name),
            name,
            on_click="ignore",
            icon=":material/download:",
        )
