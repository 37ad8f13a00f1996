"""Which input moved the score: the cost first, then a waterfall."""

import html

import plotly.graph_objects as go
import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.charts import ACCENT, GREY, STYLES
from slicewatch.execution.browse import get_run
from slicewatch.gate.explain.explainer import Explainer
from slicewatch.model.explanation import Waterfall
from slicewatch.model.release import Release
from slicewatch.model.run import ACTIVE
from slicewatch.reports.figures import signed
from slicewatch.store.database import Store

_CHARTS_A_ROW = 2


def show_explanation(store: Store, release: Release) -> None:
    if not st.query_params.get("explain"):  # planning reads the targets' files
        if st.button("Explain the change", icon=":material/waterfall_chart:"):
            address.follow(address.link("releases", **st.query_params.to_dict(), explain="1"))
        return
    with st.container(border=True), frame.explained():
        explainer = Explainer(store, release)
        if active := explainer.active:
            _wait_for(store, [run.run for run in active])
        elif explainer.is_ready:
            found = explainer.explanation()
            markup.show_linked("release.explanation", found=found)
            for start in range(0, len(found.cells), _CHARTS_A_ROW):
                row = found.cells[start : start + _CHARTS_A_ROW]
                for column, cell in zip(st.columns(_CHARTS_A_ROW), row, strict=False):
                    column.plotly_chart(_waterfall(cell), config={"displayModeBar": False})
        else:
            _offer_calls(explainer)


def _offer_calls(explainer: Explainer) -> None:
    for run in explainer.started().values():
        if run.stop_reason:
            markup.notice("stopped", run.stop_reason)
    markup.note(
        "Telling the inputs apart takes their crossed combinations, on the slices that fell: "
        f"{explainer.cost.phrase}."
    )
    for note in explainer.crossing.notes:
        markup.note(note)
    if controls.button("Run the combinations", type="primary", icon=":material/play_arrow:"):
        explainer.launch(explainer.budget())
        st.rerun()


@st.fragment(run_every=0.7)
def _wait_for(store: Store, runs: list[str]) -> None:
    found = [get_run(store, run) for run in runs]
    if not any(run.status in ACTIVE for run in found):
        st.rerun()
    done, total = sum(run.samples for run in found), sum(run.planned for run in found)
    st.progress(done / total, f"Running the combinations: {done:,} of {total:,}")


def _waterfall(cell: Waterfall) -> go.Figure:
    effects = [cause.effect for cause in cell.causes]
    chart = go.Figure(
        go.Waterfall(
            x=["baseline", *(cause.input for cause in cell.causes), "candidate"],
            y=[cell.baseline, *effects, 0],
            measure=["absolute", *["relative"] * len(effects), "total"],
            text=[
                f"{cell.baseline:.3f}",
                *(signed(cell.dimension, effect) for effect in effects),
                f"{cell.candidate:.3f}",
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
