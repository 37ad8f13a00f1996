"""Cases in from a file, and cases or the whole suite out as files."""

from dataclasses import astuple
from typing import Literal

import streamlit as st

from pages.parts import column_mapping, controls, frame, markup
from pages.parts.goldens.desk import Desk
from slicewatch import suites
from slicewatch.disk.tables.read import SUFFIXES
from slicewatch.disk.tables.write import WRITTEN_SUFFIXES
from slicewatch.model.case import RESERVED_COLUMNS, TAG_PREFIX
from slicewatch.model.phrases import count, file_stem

_ON_KNOWN: dict[Literal["merge", "keep", "replace"], str] = {
    "merge": "Take the cells that the table fills in",
    "keep": "Leave them as they are",
    "replace": "Replace them whole, and restore archived ones",
}


def show_import(desk: Desk) -> None:
    upload = st.file_uploader("A table of cases", list(SUFFIXES), key=f"upload-{desk.suite.name}")
    if upload is None:
        markup.note("You see what would change first, and can undo it afterwards.")
        return
    table = suites.case_import.read_cases(
        desk.suite, upload.name, upload.getvalue(), column_mapping.choose_encoding(upload)
    )
    known = [*desk.suite.definition.prompt_variables, *RESERVED_COLUMNS]
    mapping = column_mapping.choose(
        table,
        upload.file_id,
        lambda c: [*known, TAG_PREFIX + c.lower().removeprefix(TAG_PREFIX)],
        _describe,
    )
    on_known = st.radio(
        "Cases that the suite has already",
        _ON_KNOWN,
        format_func=_ON_KNOWN.__getitem__,
        horizontal=True,
    )
    planned = suites.case_import.plan_import(desk.suite, table, mapping, on_known)
    counts = (
        f"{planned.added:,} new, {planned.changed:,} changed and {planned.unchanged:,} unchanged"
    )
    markup.notice("hold" if planned.changes else "ok", f"Ready to import: {counts}.")
    if planned.changes:
        rows = [astuple(each) for each in planned.changes]
        markup.show("common.changes", columns=["Case", "Column", "Now", "Would be"], rows=rows)
    for line in planned.left_out:
        markup.notice("error", f"Left out: {line}")
    if controls.button(f"Import {count(len(planned.cases), 'case')}", type="primary"):
        desk.edited(suites.api.import_planned(desk.ctx, planned), f"Imported: {counts}.")


def _describe(name: str) -> str:
    is_plain = name in RESERVED_COLUMNS or name.startswith(TAG_PREFIX)
    return name if is_plain else f"variable {{{{{name}}}}}"


def show_export(desk: Desk) -> None:
    stem = file_stem(desk.suite.name)
    whole, cases = st.columns(2)
    with whole, st.container(border=True, height="stretch"), frame.explained():
        st.subheader("The whole suite", anchor=False)
        exported = suites.api.export(desk.ctx, desk.suite.name)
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
            suites.export.export_cases(desk.suite, name),
            name,
            on_click="ignore",
            icon=":material/download:",
        )
