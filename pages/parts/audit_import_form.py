"""A table of labels, with what importing it would change."""

from dataclasses import replace

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.parts import address, column_mapping, confirm, controls, markup
from slicewatch import judges, store
from slicewatch.context import Context
from slicewatch.judges.audit_set import RaterLabel
from slicewatch.model.dimensions import BUILT_IN_SCORES, PREFERENCE
from slicewatch.model.phrases import count

_COLUMNS: tuple[str, ...] = (
    "id",
    "input",
    "output",
    "expected",
    "rubric",
    "context",
    "weight",
    "messages",
)
_COLUMNS += ("output_a", "output_b")


def show_import(ctx: Context, upload: UploadedFile) -> None:
    table = judges.audit_table.read_table(
        upload.name, upload.getvalue(), column_mapping.choose_encoding(upload)
    )
    mapping = column_mapping.choose(table, upload.file_id, _meanings)
    asked = _ask(ctx, upload.name.rpartition(".")[0].removesuffix("-labels"))
    planned = judges.api.plan_import(ctx, table, mapping, asked)
    if conflicts := planned.conflicts:
        rows = [
            (each.rater, each.item, _shown(each.before), _shown(each.after)) for each in conflicts
        ]
        markup.show(
            "common.changes", columns=["Rater", "Item", "Stored", "In the table"], rows=rows
        )
        if st.checkbox(f"Take the table's side on {count(len(conflicts), 'label')}"):
            planned = judges.api.plan_import(ctx, table, mapping, replace(asked, overwrite=True))
    markup.notice("hold" if planned.replaces_since else "ok", planned.summary)

    def carry_out(ctx: Context) -> None:
        audit = judges.api.import_planned(ctx, planned)
        address.follow(address.link("labelling", audit=audit.name, view="progress"))

    if controls.button("Import", type="primary"):
        if planned.replaces_since:
            confirm.ask(planned.summary, "Replace it", carry_out)
        carry_out(ctx)


def _ask(ctx: Context, likely_name: str) -> judges.audit_import.Choices:
    names = judges.api.audit_set_names(ctx)
    with st.container(horizontal=True):
        typed = st.text_input("Audit set", likely_name, key=f"import-name-{likely_name}").strip()
        name = next((each for each in names if each.casefold() == typed.casefold()), typed)
        old = judges.audit_set.load(ctx, name).sheet if name in names else None
        known = [*BUILT_IN_SCORES, PREFERENCE, *store.suites.metric_names(ctx)]
        known = list(dict.fromkeys([*known, old.dimension] if old else known))
        dimension = st.selectbox(
            "Of the dimension", known, known.index(old.dimension) if old else 0
        )
        hint = str(old.scale) if old else "Such as 1-5. Default: from the labels"
        scale = st.text_input("On the scale", placeholder=hint)
    rubric = st.text_area(
        "What raters were asked", placeholder=old.rubric if old else "Default: the built-in rubric"
    )
    return judges.audit_import.Choices(
        name=name,
        dimension=dimension,
        scale=scale.strip() or None,
        rubric=rubric,
        model_labelled=st.checkbox("A model, not people, made these labels"),
        overwrite=False,
    )


def _meanings(column: str) -> list[str]:
    own = column.rpartition(":")[2].lower()
    return [*_COLUMNS, *(f"{prefix}:{own}" for prefix in ("rater", "judge", "tag"))]


def _shown(label: RaterLabel | None) -> str:
    value = "skip" if label is None or label.value is None else f"{label.value:g}"
    return f"{value} ({label.note})" if label and label.note else value
