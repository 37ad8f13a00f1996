"""Overview: what needs attention, and where each suite stands."""

import streamlit as st

from pages.parts import frame, markup
from pages.parts.connection import current_context
from slicewatch import monitoring, store
from slicewatch.context import Context


def _show_alerts(ctx: Context) -> None:
    found, waiting = store.alerts.open_alerts(ctx), store.alerts.undelivered(ctx)
    if found or waiting:
        shown = {"found": found, "waiting": waiting, "pages": monitoring.alerts.PAGES}
        if dismissed := markup.show_linked("overview.alerts", key="", **shown):
            monitoring.alerts.dismiss(ctx, int(dismissed))
            st.rerun()


def _show(ctx: Context) -> None:
    with st.container(), frame.explained():
        _show_alerts(ctx)
    found = monitoring.overview.standings(ctx)
    if not found:
        frame.no_suites()
    for position, standing in enumerate(found):
        markup.show_linked("overview.standing", key=str(position), each=standing)


_show(current_context())
