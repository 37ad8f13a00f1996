"""Regressions: a row for each prompt, provider and model over a period."""

import streamlit as st

from pages.parts import address, downloads, markup
from pages.parts.connection import current_context
from slicewatch import monitoring
from slicewatch.monitoring.regressions import DEFAULT_DAYS, MOST_DAYS
from slicewatch.reports.spreadsheets import csv_name, trends_csv

_ROWS_A_PAGE = 25

with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
    days = address.slide("Days", "days", 1, MOST_DAYS, DEFAULT_DAYS)
    found = monitoring.regressions.trends(current_context(), days)
    downloads.button("Download CSV", trends_csv(found), csv_name(days), disabled=not found)
if found:
    with address.paged(found, _ROWS_A_PAGE) as shown:
        markup.show_linked("regressions.table", rows=shown, worst=found[0], days=days)
else:
    markup.empty(
        "No runs in this period",
        "Run a prompt's cases now and then, and its drift shows here.",
        "goldens",
        "Go to Goldens",
    )
