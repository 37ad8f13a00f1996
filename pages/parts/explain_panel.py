"""Which input moved the score: the cost first, then a waterfall."""

import html

import plotly.graph_objects as go
import streamlit as st

from pages.parts import address, controls, frame, markup, progress
from pages.parts.charts import ACCENT, GREY, STYLES
from slicewatch import gate, jobs
from slicewatch.context import Context
from slicewatch.gate.explainer import Explainer, Waterfall
from slicewatch.model.figures import figure, signed
from slicewatch.model.release import Release

_CHARTS_A_ROW = 2


def show_explanation(ctx: Context, release: Release) -> None:
    if not st.query_params.get("explain"):  # planning reads the targets' files
        if st.button("Explain the change", icon=":material/waterfall_chart:"):
            address.go("releases", **st.query_params.to_dict() | {"explain": "1"})
        return
    with st.container(border=True), frame.explained():
        name = str(release.release)
        explainer, job = gate.api.explainer(ctx, name), jobs.lifecycle.latest(ctx, name)
        if job and job.is_active:
            progress.follow([job.job])
        elif explainer.is_ready:
            found = explainer.explanation()
            markup.show_linked("release.explanation", found=found)
            for start in range(0, len(found.cells), _CHARTS_A_ROW):
                row = found.cells[start : start + _CHARTS_A_ROW]
                for column, cell in zip(st.columns(_CHARTS_A_ROW), row, strict=False):
                    column.plotly_chart(_waterfall(cell), config={"displayModeBar": False})
        else:
            if job and job.is_resumable:
                markup.notice(job.status, job.error or "It was interrupted.")
            _offer_calls(ctx, name, explainer)


def _offer_calls(ctx: Context, release: str, explainer: Explainer) -> None:
    markup.note(
        "Telling the inputs apart takes their crossed combinations, on the slices that fell: "
        f"{explainer.cost.phrase}."
    )
    for note in explainer.crossing.notes:
        markup.note(note)
    if controls.button("Run the combinations", type="primary", icon=":material/play_arrow:"):
        gate.api.explain(ctx, release)
        st.rerun()


def _waterfall(cell: Waterfall) -> go.Figure:
    effects = [cause.effect for cause in cell.causes]
    chart = go.Figure(
        go.Waterfall(
            x=["baseline", *(cause.input for cause in cell.causes), "candidate"],
            y=[100 * each for each in (cell.baseline, *effects, 0)],
            measure=["absolute", *["relative"] * len(effects), "total"],
            text=[
                figure("task", cell.baseline),
                *(signed(cell.dimension, effect) for effect in effects),
                figure("task", cell.candidate),
            ],
            textposition="outside",
            decreasing={"marker": {"color": STYLES["regressed"][0]}},
            increasing={"marker": {"color": STYLES["improved"][0]}},
            totals={"marker": {"color": ACCENT}},
            connector={"line": {"color": GREY, "width": 1, "dash": "dot"}},
            cliponaxis=False,
            hoverinfo="skip",
        )
    )
    title = f"{html.escape(cell.slice, quote=False)} · {cell.dimension}"
    return chart.update_layout(
        title={"text": title, "font": {"size": 14}},
        height=280,
        margin={"t": 50, "b": 10, "l": 10, "r": 10},
        dragmode=False,
    )
