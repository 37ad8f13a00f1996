"""Plotly charts."""

import html
from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.release import Cell
from slicewatch.reports.figures import figure, signed
from slicewatch.reports.wording import status_word

# The heat map's row heights in style.css, so that each interval stands beside its slice.
_HEADER_PIXELS, _ROW_PIXELS, _AXIS_PIXELS = 32, 48, 28
# Mid tones, which can be read on the light and the dark theme.
GREY, ACCENT = "#8a91a8", "#6d68f0"
STYLES = {
    "regressed": ("#e5484d", "x"),
    "inconclusive": ("#d4950f", "diamond"),
    "improved": ("#22a57b", "triangle-up"),
    "ok": (GREY, "circle"),
}


def show_deltas(cells: Sequence[Cell | None], dimension: str) -> None:
    """Each slice's delta with its interval, and a tick where its max_drop lies."""
    rows = [(row, cell) for row, cell in enumerate(cells) if cell and cell.delta is not None]
    chart = go.Figure()
    for status, (colour, symbol) in STYLES.items():
        if group := [(row, cell) for row, cell in rows if cell.status == status]:
            chart.add_trace(_points(group, colour, symbol))
    allowed = [(row, -cell.max_drop) for row, cell in rows if cell.max_drop is not None]
    chart.add_scatter(
        x=[drop for _, drop in allowed],
        y=[row for row, _ in allowed],
        mode="markers",
        marker={"symbol": "line-ns", "size": 18, "line": {"width": 1.5, "color": "#e5484d"}},
        opacity=0.6,
        hovertemplate="max_drop %{x}<extra></extra>",
    )
    row = DIMENSIONS[dimension]
    caption = f"Change in {row.label}, {row.unit}" if row.measures else f"{row.title} delta"
    chart.update_layout(
        height=_HEADER_PIXELS + _ROW_PIXELS * len(cells) + _AXIS_PIXELS,
        margin={"t": _HEADER_PIXELS, "b": _AXIS_PIXELS, "l": 8, "r": 8, "autoexpand": False},
        title={
            "text": caption + (" · 95% interval · red tick: max_drop" if allowed else ""),
            "font": {"size": 12.5, "color": GREY},
            "y": 1,
            "pad": {"t": 11, "l": 8},
            "yanchor": "top",
        },
        showlegend=False,
        xaxis={"showgrid": True, "zeroline": True, "zerolinecolor": GREY, "rangemode": "tozero"},
        yaxis={"visible": False, "range": [len(cells) - 0.5, -0.5]},
        dragmode=False,
    )
    st.plotly_chart(chart, config={"displayModeBar": False}, alt=f"{caption} for each slice")


def _points(rows: Sequence[tuple[int, Cell]], colour: str, symbol: str) -> go.Scatter:
    reaches = [_reach(cell) for _, cell in rows]
    return go.Scatter(
        x=[cell.delta for _, cell in rows],
        y=[row for row, _ in rows],
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 11},
        error_x={
            "arrayminus": [below for below, _ in reaches],
            "array": [above for _, above in reaches],
            "color": colour,
            "thickness": 2,
            "width": 0,
        },
        hovertext=[_hover(cell) for _, cell in rows],
        hoverinfo="text",
    )


def _reach(cell: Cell) -> tuple[float, float]:
    if cell.interval is None or cell.delta is None:
        return 0, 0
    return cell.delta - cell.interval.low, cell.interval.high - cell.delta


def _hover(cell: Cell) -> str:
    before, after = (figure(cell.dimension, value) for value in (cell.baseline, cell.candidate))
    # Plotly would turn a tag in a slice's name into a link.
    name = html.escape(cell.slice, quote=False)
    change = signed(cell.dimension, cell.delta)
    return f"<b>{name}</b><br>{before} → {after} ({change}), {status_word(cell)}"
