"""Scheduled jobs."""

import streamlit as st

from pages.parts import frame, markup
from slicewatch.model.release import LAYERS
from slicewatch.monitoring import schedules
from slicewatch.store import suites
from slicewatch.store.database import Store

_JOBS = {"gate": "Gate a target", "coverage": "Check coverage", "calibrate": "Calibrate a judge"}


def show_schedules(store: Store) -> None:
    markup.note(
        'Jobs run while "slicewatch serve" does, or from cron by "slicewatch jobs run-due".'
    )
    if pressed := markup.show_linked("settings.schedules", rows=schedules.every(store)):
        verb, _, name = pressed.partition(" ")
        if verb == "remove":
            schedules.remove(store, name)
        else:
            schedules.switch(store, name, on=verb == "on")
        st.rerun()
    with st.container(border=True), frame.explained():
        st.subheader("Schedule a job, or change its time", anchor=False)
        _edit(store)


def _edit(store: Store) -> None:
    target, layer = None, "full"
    with st.container(horizontal=True):
        kind = st.selectbox("Job", list(_JOBS), format_func=_JOBS.__getitem__)
        is_judge = kind == "calibrate"
        names = list(schedules.last_calibrations(store)) if is_judge else suites.names(store)
        subject = st.selectbox("Judge" if is_judge else "Suite", names, placeholder="None yet")
        if kind == "gate" and subject:
            targets = list(suites.current(store, subject).definition.targets)
            target = st.selectbox("Target", targets, accept_new_options=True)
            layer = st.selectbox("Up to the layer", LAYERS, LAYERS.index("full"))
        advice = "Minute, hour, day, month and weekday, as in cron."
        cron = st.text_input("When, in UTC", schedules.USUAL_TIMES[kind], 100, help=advice)
    if st.button("Save schedule", type="primary", disabled=not subject) and subject:
        row = schedules.save(store, kind, subject, cron, target=target, layer=layer)
        markup.say_next("ok", f"Scheduled {row.name}.")
        st.rerun()
