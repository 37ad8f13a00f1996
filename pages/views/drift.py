"""Drift: quality, coverage, judges and production over time."""

import streamlit as st

from pages.parts import address, downloads, frame, markup
from pages.parts.live import show_falls
from pages.parts.plots import show_small_multiples
from slicewatch import monitoring, runs, store
from slicewatch.context import Context
from slicewatch.model.phrases import file_stem
from slicewatch.model.run import MAIN_LINE
from slicewatch.monitoring.drift import KINDS, SeriesKind
from slicewatch.reports.spreadsheets import series_csv

_ANY = "any"
_CHARTS_A_PAGE = 6
_PERIODS = {days: f"Last {days} days" for days in ("7", "14", "30", "90", "365")}
#: How to read the charts; and when there are none, what to do and where.
_WORDS = {
    "quality": (
        "Each candidate's score, in points out of 100. Dashed: the baseline. Click a point to open "
        "it.",
        "Each full or replay gate adds a point.",
        "runs",
    ),
    "coverage": (
        "Each slice's share of traffic. Dashed: its share of the golden set.",
        "Import tagged traces to see how traffic moves.",
        "traces",
    ),
    "judge": (
        "Agreement with the labels at each calibration: kappa, or rho on a graded scale.",
        "Each calibration of this suite's judges adds a point.",
        "calibration",
    ),
    "production": (
        "Live traffic by day, and replayed traces by gate. Dashed: the level before a fall, or the "
        "offline score.",
        "Each day of scored traces adds a point, and so does each gate with the replay layer.",
        "traces",
    ),
}
_LEGEND = " Green: allowed. Bars: 95% interval. Dotted amber: an input changed."


def _show(ctx: Context, names: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = address.select_suite(names, ["page", "tag", "branch", "commit"])
        at = address.choose_git_filter(ctx, name, MAIN_LINE, ["page"])
        found = monitoring.overview.summary(ctx, name, at)
        is_only_live = store.live.state_of(ctx, name) and not runs.api.newest_first(ctx, name, 1)
        usual: SeriesKind = "production" if is_only_live else "quality"
        kind = next((each for each in KINDS if each == st.query_params.get("kind")), usual)
        days = address.select("Period", "days", _PERIODS, default="30", clears=["page"])
        dimensions = [_ANY, *monitoring.drift.dimensions_of(ctx, found.suite)]
        dimension = address.select("Dimension", "dimension", dimensions, clears=["page"])
        slices = sorted({*found.suite.slices, *(each.slice for each in found.coverage.slices)})
        keys = sorted({each.partition("=")[0] for each in slices})
        tags = list(dict.fromkeys([_ANY, *keys, *slices]))
        tag = address.select("Tag", "tag", tags, clears=["page"])
        only, of_tag = (None if each == _ANY else each for each in (dimension, tag))
        series = monitoring.drift.series(ctx, found.suite, kind, int(days), only, of_tag, at)
        downloads.button("CSV", lambda: series_csv(series), f"{file_stem(name)}-{kind}-drift.csv")
    kept = {
        key: st.query_params.get(key) for key in ("branch", "commit", "days", "dimension", "tag")
    }
    markup.show_linked("bits.lights", lights=found.lights, suite=name, chosen=kind, kept=kept)
    if kind == "production":
        show_falls(store.live.falls_of(ctx, name))
    reading, advice, page = _WORDS[kind]
    if not series:
        markup.empty(
            "Nothing in this period",
            f"{advice} Or widen the filters.",
            page,
            f"Open {page.capitalize()}",
        )
        return
    markup.note(reading + _LEGEND)
    with address.paged(series, _CHARTS_A_PAGE) as shown:
        show_small_multiples(shown)


frame.show_if_there_are_suites(_show)
