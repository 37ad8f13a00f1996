"""Cases in from a file, and cases or the whole suite out as files."""

import streamlit as st

from pages.parts import controls, frame, markup
from pages.parts.goldens.desk import Desk
from slicewatch.disk.tables.read import SUFFIXES
from slicewatch.disk.tables.table import Table
from slicewatch.disk.tables.write import WRITTEN_SUFFIXES
from slicewatch.model.phrases import count, file_stem
from slicewatch.suites.case_import import plan_import, read_cases
from slicewatch.suites.case_table import RESERVED_COLUMNS, TAG_PREFIX
from slicewatch.suites.export import export_cases, export_suite
from slicewatch.suites.sources import stored_suite

_PREVIEW_ROWS = 5
_MOST_MAPPED_COLUMNS = 60


def show_import(desk: Desk) -> None:
    upload = st.file_uploader("A table of cases", list(SUFFIXES), key=f"upload-{desk.suite.name}")
    if upload is None:
        markup.note(
            "You see a preview first. A case whose id is already in the suite replaces that one."
        )
        return
    table = read_cases(desk.suite, upload.name, upload.getvalue())
    markup.show("goldens.preview", rows=table.rows[:_PREVIEW_ROWS], columns=table.columns)
    st.subheader("What each column is", anchor=False)
    planned = plan_import(desk.suite, table, _choose_mapping(desk, table, upload.file_id))
    counts = (
        f"{planned.added:,} new, {planned.changed:,} changed and {planned.unchanged:,} unchanged"
    )
    markup.notice("ok", f"Ready to import: {counts}.")
    for line in planned.left_out:
        markup.notice("error", f"Left out: {line}")
    if controls.button(f"Import {count(len(planned.cases), 'case')}", type="primary"):
        planned.carry_out(desk.store)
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
        exported = export_suite(desk.store, stored_suite(desk.store, desk.suite.name))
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
            export_cases(desk.suite, name),
            name,
            on_click="ignore",
            icon=":material/download:",
        )
