"""Traces: production traffic against the golden set."""

import streamlit as st

from pages.parts import address, controls
from pages.parts.connection import current_store
from pages.parts.traces.backfill_view import show_backfill
from pages.parts.traces.coverage_view import show_coverage
from pages.parts.traces.import_view import show_import, show_new_suite
from pages.parts.traces.incident_view import show_incidents
from pages.parts.traces.list_view import show_traces
from slicewatch.store import suites, traces
from slicewatch.store.database import Store
from slicewatch.suites.sources import stored_suite

_VIEWS = {
    "coverage": show_coverage,
    "backfill": show_backfill,
    "traces": show_traces,
    "incidents": show_incidents,
    "import": show_import,
}
_WITHIN_A_VIEW = ["page", "slice", "trace"]


def _show(store: Store) -> None:
    names = suites.names(store)
    if not names or st.query_params.get("view") == "new":
        show_new_suite(store)
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = address.select("Suite", "suite", names, clears=_WITHIN_A_VIEW, width=220)
        view = address.switch(
            "Show",
            "view",
            {each: each.capitalize() for each in _VIEWS},
            default="coverage" if traces.span_of(store, name)[0] else "import",
            clears=_WITHIN_A_VIEW,
        )
        st.space("stretch")
        if controls.button("New suite from traces", icon=":material/add:"):
            address.follow(address.link("traces", view="new"))
    source = stored_suite(store, name)
    source.save(store)
    _VIEWS[view](store, source)


_show(current_store())
