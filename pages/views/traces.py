"""Traces: production traffic against the golden set."""

import streamlit as st

from pages.parts import address, controls, traces
from pages.parts.connection import current_context
from pages.parts.live import show_live
from slicewatch import store, suites
from slicewatch.context import Context

_VIEWS = {
    "coverage": traces.show_coverage,
    "live": show_live,
    "backfill": traces.show_backfill,
    "traces": traces.show_traces,
    "incidents": traces.show_incidents,
    "import": traces.show_import,
}
_WITHIN_A_VIEW = ["page", "slice", "trace", "job", "q", "fall", "show"]


def _show(ctx: Context) -> None:
    names = store.suites.names(ctx)
    if not names or st.query_params.get("view") == "new":
        st.query_params["view"] = "new"  # the suite exists before its job is done
        traces.show_new_suite(ctx)
        return
    fall = st.query_params.get("fall")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        linked = store.live.get_fall(ctx, fall).suite if fall else None
        name = address.select_suite(names, _WITHIN_A_VIEW, linked)
        view = address.switch(
            "Show",
            "view",
            {each: each.capitalize() for each in _VIEWS},
            default="coverage" if store.traces.span_of(ctx, name)[0] else "import",
            clears=_WITHIN_A_VIEW,
        )
        st.space("stretch")
        if controls.button("New suite from traces", icon=":material/add:"):
            address.go("traces", view="new")
    _VIEWS[view](ctx, suites.api.stored(ctx, name))


_show(current_context())
