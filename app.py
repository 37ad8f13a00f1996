"""The dashboard's navigation. Start it with `slicewatch ui`."""

import streamlit as st

from pages.parts import access
from pages.parts.frame import framed, set_up, view

set_up()
page = st.navigation(
    [
        view("overview", ":material/space_dashboard:"),
        view("releases", ":material/rule:"),
        view("drift", ":material/monitoring:"),
        view("gate", ":material/tune:"),
        view("regressions", ":material/trending_down:"),
        view("goldens", ":material/fact_check:"),
        view("runs", ":material/play_circle:"),
        view("traces", ":material/route:"),
        view("labelling", ":material/rate_review:"),
        view("calibration", ":material/balance:"),
        view("audit", ":material/verified_user:"),
        view("settings", ":material/settings:"),
    ]
)
with framed(page):
    access.check(page.title.lower())
    page.run()
