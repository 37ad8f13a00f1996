"""A judge against the labels, and over time."""

from collections import Counter
from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from pages.parts import markup
from pages.parts.charts import ACCENT, GREY, STYLES
from slicewatch.judges.calibration import Calibration

_LIKE_STATUS = {"trusted": "improved", "retired": "regressed", "undecided": "inconclusive"}
_LAYOUT = {"height": 320, "margin": {"t": 10, "b": 10, "l": 10, "r": 10}, "dragmode": False}


def show_scatter(found: Calibration) -> None:
    """A dot's area is the number of items at that place."""
    places = Counter((each.people, round(each.judge, 2)) for each in found.scores)
    chart = go.Figure()
    chart.add_scatter(
        x=[0, 1],
        y=[0, 1],
        mode="lines",
        line={"color": GREY, "dash": "dot", "width": 1},
        hoverinfo="skip",
    )
    chart.add_scatter(
        x=[people for people, _ in places],
        y=[judge for _, judge in places],
        mode="markers",
        marker={
            "size": [6 + 34 * (n / max(places.values())) ** 0.5 for n in places.values()],
            "color": ACCENT,
        },
        customdata=list(places.values()),
        hovertemplate="%{customdata} items<extra></extra>",
    )
    ticks = {"tickvals": [0, 0.25, 0.5, 0.75, 1]}
    chart.update_layout(
        showlegend=False,
        xaxis=ticks | {"title": "Labels' median, 0 to 1"},
        yaxis=ticks | {"title": "Judge, 0 to 1"},
        **_LAYOUT,
    )
    st.plotly_chart(chart, config={"displayModeBar": False}, alt="The judge against the labels")


def show_history(history: Sequence[Calibration]) -> None:
    """The figure that decided each calibration, with its interval and threshold."""
    chart = go.Figure()
    for state, status in _LIKE_STATUS.items():
        points = [(each, *each.deciding) for each in history if each.state == state]
        if points := [point for point in points if point[1] is not None]:
            colour, symbol = STYLES[status]
            reach = [
                (value - span.low, span.high - value) if span and value else (0, 0)
                for _, value, span in points
            ]
            chart.add_scatter(
                name=state,
                x=[each.created_at for each, _, _ in points],
                y=[value for _, value, _ in points],
                text=[f"version {each.judge_sha[:8]}" for each, _, _ in points],
                mode="markers",
                marker={"color": colour, "symbol": symbol, "size": 11},
                error_y={
                    "arrayminus": [low for low, _ in reach],
                    "array": [high for _, high in reach],
                    "width": 0,
                },
            )
    if not chart.data:
        markup.note("No calibration has had a figure to show.")
        return
    latest = history[0]
    chart.add_hline(
        latest.min_kappa if latest.binary else latest.min_spearman,
        line={"color": GREY, "dash": "dot", "width": 1},
    )
    chart.update_layout(
        showlegend=True,
        legend={"orientation": "h", "y": 1.2, "bordercolor": GREY, "borderwidth": 1},
        yaxis={
            "title": "Kappa" if latest.binary else "Spearman's rho",
            "autorangeoptions": {"include": [0, 1]},
        },
        xaxis={"tickformat": "%b %d %H:%M", "nticks": 4},
        **_LAYOUT,
    )
    st.plotly_chart(chart, config={"displayModeBar": False}, alt="Agreement over time")
