"""The dashboard's navigation. Start it with `slicewatch ui`."""

import streamlit as st

from pages.parts import access
from pages.parts.frame import framed, set_up, view

set_up()
page = st.navigation(
    {
        "Ship": [
            view("overview", "space_dashboard", "Can each suite's latest candidate ship?"),
            view("releases", "rule", "Can this one ship, and if not, which slice broke?"),
            view("runs", "play_circle", "How did a target answer, case by case?"),
        ],
        "Improve": [
            view("compare", "leaderboard", "Which model and prompt is best, and at what price?"),
            view("failures", "troubleshoot", "What do the failures have in common?"),
            view("goldens", "fact_check", "What is a right answer, and does it get one?"),
        ],
        "Judges": [
            view("labelling", "rate_review", "How good is each answer, in a person's eyes?"),
            view("calibration", "balance", "Does this judge agree with people?"),
        ],
        "Monitor": [
            view("drift", "monitoring", "What has changed over time?"),
            view("regressions", "trending_down", "Which prompt scores worse than it used to?"),
            view("traces", "route", "Does the golden set still look like production?"),
        ],
        "Manage": [
            view("gate", "tune", "What stops a release, and how often wrongly?"),
            view("audit", "verified_user", "Who decided what, and is its receipt genuine?"),
            view(
                "settings",
                "settings",
                "Which models, schedules and alerts are set up, and what is kept?",
            ),
        ],
    },
    expanded=True,
)
with framed(page):
    access.check(page.title.lower())
    page.run()
