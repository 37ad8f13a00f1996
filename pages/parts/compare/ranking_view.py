"""A comparison's answer: the best entries, their prices, the slices and the judge's preferences."""

import html

import plotly.graph_objects as go
import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.charts import ACCENT, GREY
from pages.parts.connection import note_press
from slicewatch import compare, judges, store
from slicewatch.context import Context
from slicewatch.model.case import ALL
from slicewatch.model.comparison import Ranked, Ranking
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.phrases import clip
from slicewatch.stats.estimates import Interval

_ROWS_A_PAGE = 8
#: The title of the axis, and an entry's fields: its price, that one's interval, and its frontier.
_PRICES = (
    ("US dollars a sample", "cost", "cost_interval", "on_frontier"),
    ("p95 latency, ms", "p95_ms", "p95_interval", "on_latency_frontier"),
)


def show_ranking(ctx: Context, ranking: Ranking) -> None:
    has_baseline = store.releases.pinned_run(ctx, ranking.suite) is not None
    may_gate = has_baseline and ctx.actor.role == "admin"
    pressed = markup.show_linked("compare.answer", ranking=ranking, may_gate=may_gate)
    with frame.explained():
        if pressed and pressed in map(str, range(len(ranking.entries))):
            note_press()
            run = compare.api.gate_entry(ctx, ranking.comparison, int(pressed))
            address.follow(address.link("runs", run=run))
    ranked = [each for each in ranking.best_first if each.ranked_value is not None]
    charts = [each for each in _PRICES if any(getattr(entry, each[1]) for entry in ranked)]
    for column, price in zip(st.columns(2) if charts else (), charts, strict=False):
        alt = f"{ranking.dimension} against {price[0]}"
        column.plotly_chart(
            _chart(ranking, ranked, *price), config={"displayModeBar": False}, alt=alt
        )
    if ranked and ranking.slices:
        st.header("Slices", anchor=False)
        shown, page_buttons = address.paged(ranking.slices, _ROWS_A_PAGE, "slices_page")
        markup.show("compare.slices", ranking=ranking, rows=shown)
        page_buttons()
    if ranking.judge:
        _show_preferences(ctx, ranking, ranking.judge.judge)


def _show_preferences(ctx: Context, ranking: Ranking, judge: str) -> None:
    st.header("Preferences", anchor=False)
    overall_first = sorted(ranking.preferences, key=lambda each: each.slice != ALL)
    shown, page_buttons = address.paged(overall_first, _ROWS_A_PAGE, "pairs_page")
    markup.show("compare.preferences", ranking=ranking, rows=shown)
    page_buttons()
    name = f"pairs-{ranking.comparison}"
    with frame.explained(), st.container(horizontal=True):
        if controls.button("Label these pairs", icon=":material/rate_review:"):
            if name not in judges.api.audit_set_names(ctx):
                judges.api.draw_audit_set(ctx, ranking.comparison, name, PREFERENCE)
            address.follow(address.link("labelling", audit=name))
        if st.button("Calibrate the judge", icon=":material/balance:"):
            address.follow(address.link("calibration", judge=judge, audit=name))


def _chart(
    ranking: Ranking, entries: list[Ranked], title: str, price: str, interval: str, frontier: str
) -> go.Figure:
    priced = sorted(
        (e for e in entries if getattr(e, price) is not None), key=lambda e: getattr(e, price)
    )
    edge = [each for each in priced if getattr(each, frontier)]
    traces: list[dict[str, object]] = [
        {
            "x": [getattr(each, price) for each in edge],
            "y": [each.ranked_value for each in edge],
            "mode": "lines",
            "line": {"color": ACCENT, "dash": "dot", "width": 1, "shape": "hv"},
            "hoverinfo": "skip",
        }
    ]
    for is_best in (False, True):
        own = [each for each in priced if (each.place == "best") == is_best]
        x, y = [getattr(each, price) for each in own], [each.ranked_value or 0 for each in own]
        colour = ACCENT if is_best else GREY
        traces.append(
            {
                "x": x,
                "y": y,
                "mode": "markers+text",
                # Plotly reads tags and links in a text.
                "text": [html.escape(clip(each.name, 28), quote=False) for each in own],
                "textposition": [
                    "top right" if at % 2 == 0 else "bottom right" for at in range(len(own))
                ],
                "textfont": {"size": 11},
                "cliponaxis": False,
                "marker": {
                    "color": colour,
                    "size": 10,
                    "symbol": ["diamond" if e in edge else "circle" for e in own],
                },
                "error_x": _bars(x, [getattr(each, interval) for each in own], colour),
                "error_y": _bars(y, [each.interval for each in own], colour),
                "hovertemplate": "%{text}: %{y:.3f} at %{x}<extra></extra>",
            }
        )
    layout = {
        "height": 290,
        "showlegend": False,
        "margin": {"l": 0, "r": 70, "t": 16, "b": 0},
        "xaxis": {"title": title, "rangemode": "tozero", "exponentformat": "none"},
        "yaxis": {"title": ranking.dimension},
    }
    return go.Figure([{"type": "scatter", **each} for each in traces], layout)


def _bars(values: list[float], intervals: list[Interval | None], colour: str) -> dict[str, object]:
    ends = [
        (v - i.low, i.high - v) if i else (0, 0) for v, i in zip(values, intervals, strict=True)
    ]
    below, above = ([max(0, each[side]) for each in ends] for side in (0, 1))
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1, "width": 0}
