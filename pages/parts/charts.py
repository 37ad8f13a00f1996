"""What Plotly's charts share."""

from functools import cache
from pathlib import Path

import streamlit as st

# Mid tones, which can be read on the light and the dark theme.
GREY, ACCENT = "#8a91a8", "#6d68f0"
STYLES = {
    "regressed": ("#e5484d", "x"),
    "inconclusive": ("#d4950f", "diamond"),
    "improved": ("#22a57b", "triangle-up"),
    "ok": (GREY, "circle"),
}


def load_in_the_browser() -> None:
    """Plotly takes a second to load on either side, which a first chart should not wait for."""
    for script in Path(st.__file__).parent.glob("static/static/js/PlotlyChart.*.js"):
        load = f"import(new URL('/static/js/{script.name}', location)).catch(() => {{}})"
        unless_saving = f"<script>navigator.connection?.saveData || {load}</script>"
        st.html(unless_saving, unsafe_allow_javascript=True)


@cache
def load_on_the_server() -> None:
    import plotly.graph_objects as go

    trace = {"type": "scatter", "x": [0], "y": [0], "line": {}, "marker": {}, "error_y": {}}
    go.Figure([trace], {"shapes": [{"line": {}}], "xaxis": {}, "yaxis": {}}).to_json()
