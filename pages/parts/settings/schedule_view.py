"""Scheduled jobs."""

import streamlit as st

from pages.parts import confirm, controls, frame, markup
from slicewatch import monitoring, store
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.erasure import THE_STORE
from slicewatch.model.gate_settings import LAYERS

_JOBS = {
    "gate": "Gate a target",
    "coverage": "Check coverage",
    "calibrate": "Calibrate a judge",
    "prune": "Prune old answers",
}


def show_schedules(ctx: Context) -> None:
    markup.note(
        'Jobs run while "slicewatch serve" does, or from cron by "slicewatch jobs run-due".'
    )
    if pressed := markup.show_linked("settings.schedules", rows=monitoring.schedules.every(ctx)):
        verb, _, name = pressed.partition(" ")
        if verb == "remove":
            said = f"{name} no longer runs by itself."
            confirm.ask(said, "Remove it", lambda ctx: monitoring.schedules.remove(ctx, name))
        monitoring.schedules.switch(ctx, name, on=verb == "on")
        st.rerun()
    with st.container(border=True), frame.explained():
        st.subheader("Schedule a job, or change its time", anchor=False)
        _edit(ctx)


def _edit(ctx: Context) -> None:
    target, layer, keep_days = None, "full", None
    with st.container(horizontal=True):
        kind = st.selectbox("Job", list(_JOBS), format_func=_JOBS.__getitem__)
        is_judge = kind == "calibrate"
        names = (
            list(monitoring.schedules.last_calibrations(ctx))
            if is_judge
            else store.suites.names(ctx)
        )
        subject: str | None = THE_STORE
        if kind == "prune":
            keep_days = st.number_input("Days to keep", 0, limits.KEPT_DAYS, 30)
        else:
            subject = st.selectbox("Judge" if is_judge else "Suite", names, placeholder="None yet")
        if kind == "gate" and subject:
            targets = list(store.suites.current(ctx, subject).definition.targets)
            target = st.selectbox("Target", targets, accept_new_options=True)
            layer = st.selectbox("Up to the layer", LAYERS, LAYERS.index("full"))
        advice = "Minute, hour, day, month and weekday, as in cron."
        cron = st.text_input(
            "When, in UTC", monitoring.schedules.USUAL_TIMES[kind], 100, help=advice
        )

    def save(ctx: Context, name: str) -> None:
        spelled = name.split(":", 1)[1].removeprefix(f"{subject}:") if target else None
        monitoring.schedules.save(
            ctx, kind, str(subject), cron, target=spelled, layer=layer, keep_days=keep_days
        )
        markup.say_next("ok", f"Scheduled {name}.")
        st.rerun()

    if controls.button("Save schedule", type="primary", disabled=not subject) and subject:
        taken = (each.name for each in monitoring.schedules.every(ctx) if each.subject == subject)
        name = monitoring.schedules.name_of(kind, subject, target)
        confirm.unless_new(ctx, "a schedule", name, taken, save)
