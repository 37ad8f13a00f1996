"""The two ways to make an audit set."""

import streamlit as st

import slicewatch
from pages.parts import address, controls, frame, markup
from pages.parts.audit_import_form import show_import
from slicewatch import disk, judges, store
from slicewatch.context import Context
from slicewatch.judges.audit_set import USUAL_RATERS
from slicewatch.model import limits
from slicewatch.model.dimensions import BUILT_IN_SCORES
from slicewatch.model.phrases import when

_RUNS_OFFERED = 200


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
    runs = {
        run.run: f"{run.suite} · {run.target} · {when(run.created_at)} · {run.run}"
        for run in slicewatch.runs.api.newest_first(ctx, limit=_RUNS_OFFERED)
        if run.status == "finished" and not run.partial
    }
    run = st.selectbox("Run", list(runs), format_func=runs.__getitem__, placeholder="No run yet")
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
            help="Calibration needs 100 after skips and ties.",
        )
        scale = st.selectbox("Scale", ["1-5", "1-3", "binary"], None, placeholder="The usual one")
    raters = st.text_input(
        "Raters", ", ".join(USUAL_RATERS), help="Two or more names, with commas."
    )
    rubric = st.text_area("What raters are asked", placeholder="Default: the built-in rubric")
    if controls.submit("Draw", type="primary", disabled=not runs) and run:
        choices = {"raters": raters.split(","), "size": size, "scale": scale, "rubric": rubric}
        audit = judges.api.draw_audit_set(ctx, run, name, dimension, **choices)
        address.follow(address.link("labelling", audit=audit))
