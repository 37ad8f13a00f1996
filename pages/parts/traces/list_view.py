"""The traces themselves."""

import streamlit as st

from pages.parts import address, markup
from slicewatch import traces
from slicewatch.context import Context
from slicewatch.model.case import ALL
from slicewatch.model.phrases import count
from slicewatch.model.suite import Suite

_TRACES_A_PAGE = 20


def show_traces(ctx: Context, suite: Suite) -> None:
    names = sorted(
        each.slice
        for each in traces.traffic.coverage(ctx, suite, traces.traffic.EVER).slices
        if each.traces
    )
    with st.container(horizontal=True):
        within = address.select("Slice", "slice", [ALL, *names], clears=["page"], width=320)
        text = address.search("Search", "q", "In the id, input or output", ["page"])
    ids = list(traces.traffic.recent(ctx, suite, traces.traffic.EVER, within, text))
    shown, page_buttons = address.paged(ids, _TRACES_A_PAGE, "page")
    markup.note(f"{count(len(ids), 'trace')}, newest first. Click one to open it.")
    markup.show_linked(
        "traces.listing",
        traces=list(traces.traffic.read(ctx, suite.name, shown)),
        suite=suite.name,
    )
    page_buttons()
