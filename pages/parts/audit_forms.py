"""The two ways to make an audit set: from a table of labels, or drawn from a run."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.parts import address, column_mapping, controls, frame, markup
from slicewatch import disk, judges, runs, store
from slicewatch.context import Context
from slicewatch.judges.audit_set import USUAL_RATERS, RaterLabel
from slicewatch.judges.audit_table import COLUMN_NAMES
from slicewatch.model import limits
from slicewatch.model.dimensions import BUILT_IN_SCORES, PREFERENCE
from slicewatch.model.phrases import count, when

_RUNS_OFFERED = 200


def show_import(ctx: Context, upload: UploadedFile) -> None:
    table = judges.audit_table.read_table(
        upload.name, upload.getvalue(), column_mapping.choose_layout(upload)
    )
    mapping = column_mapping.choose(table, upload.file_id, lambda c: _meanings(c, table.columns))
    asked = _ask(ctx, judges.api.likely_name(ctx, table))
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
        address.go("labelling", audit=audit.name, view="progress")

    if controls.button("Import", type="primary"):
        if planned.replaces_since:
            controls.ask(planned.summary, "Replace it", carry_out)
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


def _meanings(column: str, columns: Sequence[str]) -> list[str]:
    """A note can be that of any column that is, or may be made, a rater's."""
    names = {each: each.rpartition(":")[2].lower() for each in columns if each not in COLUMN_NAMES}
    own = names.pop(column, column)
    kinds = (f"{prefix}:{own}" for prefix in ("rater", "judge", "tag"))
    return [*COLUMN_NAMES, *kinds, *(f"note:{name}" for name in names.values())]


def _shown(label: RaterLabel | None) -> str:
    value = "skip" if label is None or label.value is None else f"{label.value:g}"
    return f"{value} ({label.note})" if label and label.note else value


def offer_new_audit(ctx: Context) -> None:
    imported, drawn = st.columns(2)
    with imported, st.container(border=True, height="stretch"):
        st.subheader("Import a table", anchor=False)
        upload = st.file_uploader("Table", list(disk.tables.read.SUFFIXES))
        markup.note(
            "Columns: id, input, output, and one for each rater. To add labels to an audit set, "
            "ids and labels are enough. You see what would change first."
        )
    if upload:
        with st.container(border=True), frame.explained():
            show_import(ctx, upload)
        return
    with drawn, st.form("draw", height="stretch", enter_to_submit=False):
        st.subheader("Draw from a run", anchor=False)
        with frame.explained():
            _draw(ctx)


def _draw(ctx: Context) -> None:
    offered = {
        run.run: f"{run.suite} · {run.target} · {when(run.created_at)} · {run.run}"
        for run in runs.api.newest_first(ctx, limit=_RUNS_OFFERED)
        if run.status == "finished" and not run.partial
    }
    run = st.selectbox(
        "Run", list(offered), format_func=offered.__getitem__, placeholder="No run yet"
    )
    with st.container(horizontal=True):
        name = st.text_input("Name", key="draw-name")
        dimension = st.selectbox(
            "Dimension",
            [*BUILT_IN_SCORES, *store.suites.metric_names(ctx)],
            key="draw-dimension",
        )
    with st.container(horizontal=True):
        size = st.number_input(
            "Items",
            1,
            limits.AUDIT_ITEMS,
            judges.audit_draw.USUAL_SIZE,
            help="40 labels may decide, and 100 always do.",
        )
        scale = st.selectbox("Scale", ["1-5", "1-3", "binary"], None, placeholder="The usual one")
    raters = st.text_input(
        "Raters", ", ".join(USUAL_RATERS), help="Names, with commas. One is enough."
    )
    rubric = st.text_area("What raters are asked", placeholder="Default: the built-in rubric")
    if controls.submit("Draw", type="primary", disabled=not offered) and run:
        choices = {"raters": raters.split(","), "size": size, "scale": scale, "rubric": rubric}
        audit = judges.api.draw_audit_set(ctx, run, name, dimension, **choices)
        address.go("labelling", audit=audit)
