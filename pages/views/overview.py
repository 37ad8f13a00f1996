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
    found = monitoring.overview.summaries(ctx)
    if not found:
        frame.no_suites()
    stopped = [each for each in found[:1] if each.targets and each.targets[0].is_stopped]
    for each in stopped:  # what keeps a release from shipping comes before any alert
        markup.show_linked("overview.suite", key="first", each=each)
    with st.container(), frame.explained():
        _show_alerts(ctx)
    for position, each in enumerate(found[len(stopped) :]):
        markup.show_linked("overview.suite", key=str(position), each=each)


_show(current_context())
