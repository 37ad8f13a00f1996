"""Overview: what needs attention, and where each suite stands."""

import streamlit as st

from pages.parts import frame, markup
from pages.parts.connection import current_store
from slicewatch.monitoring import causes
from slicewatch.monitoring.overview import standings
from slicewatch.store import alerts
from slicewatch.store.database import Store


def _show_alerts(store: Store) -> None:
    found, waiting = alerts.open_alerts(store), alerts.undelivered(store)
    if found or waiting:
        shown = {"found": found, "waiting": waiting, "pages": causes.PAGES}
        if dismissed := markup.show_linked("overview.alerts", key="", **shown):
            causes.dismiss(store, int(dismissed))
            st.rerun()


def _show(store: Store) -> None:
    with st.container(), frame.explained():
        _show_alerts(store)
    found = standings(store)
    if not found:
        frame.no_suites()
    for position, standing in enumerate(found):
        markup.show_linked("overview.standing", key=str(position), each=standing)


_show(current_store())
