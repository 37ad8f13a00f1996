"""Plotly's charts of a judge against the labels, and of each series over time."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from html import escape
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from pages.parts import address, markup
from pages.parts.charts import ACCENT, GREY, STYLES
from slicewatch.judges.calibration import Calibration
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.figures import coefficient
from slicewatch.model.live import ERRORS, shown
from slicewatch.model.phrases import joined, local, when
from slicewatch.model.run import place
from slicewatch.monitoring.drift import Point, Series

_LIKE_STATUS = {"trusted": "improved", "retired": "regressed", "undecided": "inconclusive"}
_LAYOUT = {"height": 320, "margin": {"t": 10, "b": 10, "l": 10, "r": 10}, "dragmode": False}
_LIKE = {
    **dict.fromkeys(["fallen", "regressed", "backfill", "retired"], "regressed"),
    **dict.fromkeys(["inconclusive", "undecided"], "inconclusive"),
    "improved": "improved",
}
_BAND, _INTERVAL = "rgba(34, 165, 123, 0.13)", "rgba(109, 104, 240, 0.35)"
#: None of them is red, amber or green, which say how a point was judged.
_OF_TARGETS = (ACCENT, "#2b9fd9", "#c25fd0", "#8c7b6b", "#3b5ba5", "#8a91a8")
Colours = dict[str | None, str]
_CHARTS_A_ROW = 3
_MOST_MARKS, _MOST_BARS = 30, 40
_DENSE_INTERVAL = "rgba(109, 104, 240, 0.15)"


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
    ticks = {"tickvals": [0, 0.25, 0.5, 0.75, 1], "ticktext": ["0", "25", "50", "75", "100"]}
    chart.update_layout(
        showlegend=False,
        xaxis=ticks | {"title": "People, in points"},
        yaxis=ticks | {"title": "Judge, in points"},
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


def show_small_multiples(found: Sequence[Series]) -> None:
    targets = sorted({point.target for each in found for point in each.points}, key=str)
    colours = dict(zip(targets, cycle(_OF_TARGETS), strict=False))
    if any(targets):
        markup.show("drift.legend", colours=colours)
    for start in range(0, len(found), _CHARTS_A_ROW):
        row = found[start : start + _CHARTS_A_ROW]
        for column, series in zip(st.columns(_CHARTS_A_ROW), row, strict=False):
            with column, st.container(border=True, gap="xxsmall"):
                _show(series, colours)


def _show(series: Series, colours: Colours) -> None:
    last = series.latest[0]
    markup.show("drift.title", series=series, last=last, shown=_shown(series, last.value))
    clicked = st.plotly_chart(
        _chart(series, colours),
        config={"displayModeBar": False},
        key=f"{series.kind}-{series.is_live}-{series.dimension}-{series.name}",
        on_select="rerun" if last.release else "ignore",
        selection_mode="points",
        alt=f"{series.kind} over time",
    )
    for point in clicked.selection.points if isinstance(clicked, dict) else ():
        release = series.points[point["point_index"]].release
        address.go("releases", release=release, slice=series.name, dimension=series.dimension)


def _chart(series: Series, colours: Colours) -> go.Figure:
    points = series.points
    times = [_local(point.at) for point in points]
    drawn = [
        v
        for p in points
        for v in (p.value, p.low, p.high, p.floor, p.ceiling, p.reference)
        if v is not None
    ]
    margin = (max(drawn) - min(drawn)) * 0.12 or 0.02
    low, high = min(drawn) - margin, max(drawn) + margin
    styles = [STYLES.get(_LIKE.get(p.status, ""), (colours[p.target], "circle")) for p in points]
    quiet = {"x": times, "mode": "lines", "hoverinfo": "skip", "type": "scatter"}
    step = {"shape": "hvh", "width": 0}
    traces: list[dict[str, Any]] = []
    if any(point.floor is not None or point.ceiling is not None for point in points):
        floors = [low if point.floor is None else point.floor for point in points]
        ceilings = [high if point.ceiling is None else point.ceiling for point in points]
        traces.append(quiet | {"y": floors, "line": step})
        traces.append(quiet | {"y": ceilings, "line": step, "fill": "tonexty", "fillcolor": _BAND})
    dotted = step | {"width": 1.2, "color": GREY, "dash": "dash"}
    traces.append(quiet | {"y": [point.reference for point in points], "line": dotted})
    is_dense = len(points) > _MOST_BARS
    if is_dense:  # a band draws far quicker than hundreds of bars
        edge = {"width": 0}
        traces.append(quiet | {"y": [_or(p.low, p.value) for p in points], "line": edge})
        highs = {"y": [_or(p.high, p.value) for p in points], "line": edge}
        traces.append(quiet | highs | {"fill": "tonexty", "fillcolor": _DENSE_INTERVAL})
    bars = {
        "array": [max(0, _or(p.high, p.value) - p.value) for p in points],
        "arrayminus": [max(0, p.value - _or(p.low, p.value)) for p in points],
        "color": _INTERVAL,
        "thickness": 2,
        "width": 0,
    }
    markers = {
        "size": 4 if is_dense else 9,
        "color": [c for c, _ in styles],
        "symbol": [s for _, s in styles],
    }
    for target in dict.fromkeys(point.target for point in points):
        own = [at for at, point in enumerate(points) if point.target == target]
        line = {"x": [times[at] for at in own], "y": [points[at].value for at in own]}
        traces.append(
            quiet | line | {"line": {"color": colours[target], "width": 1.75}, "meta": "target"}
        )
    traces.append(
        {
            "type": "scatter",
            "x": times,
            "y": [point.value for point in points],
            "mode": "markers",
            "marker": markers,
            **({} if is_dense else {"error_y": bars}),
            "hovertext": [_hover(series, point) for point in points],
            "hoverinfo": "text",
        }
    )
    marked = [point for point in points if point.moved][-_MOST_MARKS:]
    across = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    amber = {"color": STYLES["inconclusive"][0], "width": 1.2, "dash": "dot"}
    layout = {
        "height": 170,
        # Fixed, since Plotly draws a chart again for each margin that it has to measure.
        "margin": {"t": 6, "b": 28, "l": 46, "r": 18, "pad": 4, "autoexpand": False},
        "showlegend": False,
        "dragmode": False,
        "clickmode": "event+select",
        "xaxis": {"tickformat": "%b %-d", "nticks": 4, "tickangle": 0, "automargin": False},
        "yaxis": {
            "range": [low, high],
            "nticks": 5,
            "automargin": False,
            **_ticks(series, low, high),
        },
        "shapes": [
            across | {"x0": _local(p.at), "x1": _local(p.at), "line": amber} for p in marked
        ],
    }
    return go.Figure(traces, layout)


def _ticks(series: Series, low: float, high: float) -> dict[str, Any]:
    """A score is drawn as a share, and read in points."""
    is_a_share = series.kind == "coverage" or series.dimension == ERRORS
    if is_a_share or series.kind == "judge" or DIMENSIONS[series.dimension or ""].measures:
        return {"tickformat": ".0%" * is_a_share}
    step = next(each for each in (1, 2, 5, 10, 25, 50) if 100 * (high - low) <= 5 * each)
    marks = range(0, 101, step)
    return {"tickvals": [each / 100 for each in marks], "ticktext": [*map(str, marks)]}


def _or(value: float | None, otherwise: float) -> float:
    return otherwise if value is None else value


def _local(moment: datetime) -> str:
    return f"{local(moment):%Y-%m-%d %H:%M:%S.%f}"


def _shown(series: Series, value: float) -> str:
    if series.kind == "judge":
        return coefficient(value)
    return f"{value:.1%}" if series.kind == "coverage" else shown(series.dimension or "", value)


def _hover(series: Series, point: Point) -> str:
    changed = f"<br>{joined(point.moved)} changed" if point.moved else ""
    status = point.status.replace("_", " ")
    made = f"<br>{escape(place(point.branch, point.commit))}" if point.commit else ""
    made += f"<br>{escape(point.target)}" if point.target else ""
    status += " in smoke" * (point.layer == "smoke")
    return f"{when(point.at)}{made}<br><b>{_shown(series, point.value)}</b>, {status}{changed}"
