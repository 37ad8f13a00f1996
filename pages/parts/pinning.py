"""Pins a run, after saying what that will cost."""

import streamlit as st

from pages.parts import address, controls, markup
from slicewatch import limits
from slicewatch.gate import baselines, jobs
from slicewatch.gate.release import Release
from slicewatch.runs.browse import suite_of
from slicewatch.store.database import Store


def offer_pin(store: Store, run: str, release: Release | None = None) -> None:
    label = "Promote to baseline" if release else "Pin as the baseline"
    panel = st.popover(label, icon=":material/keep:", key=f"pin-{run}", on_change="rerun")
    if not panel.open:  # pricing reads the target's files
        return
    with panel:
        repeats = None
        if found := baselines.plan_to_deepen(store, run):
            plan, usual = found
            repeats = st.number_input("Repeats", plan.repeats, limits.REPEATS, usual)
            cost = baselines.deepening(store, plan, repeats)
            markup.note(f"A deep baseline keeps false alarms rare. This takes {cost.phrase}, once.")
        else:
            markup.note("It is pinned as it is, with no call.")
        if controls.button("Pin it", type="primary"):
            budget = suite_of(store, run).definition.gate.budget()
            jobs.launch_pin(store, run, budget, repeats, release)
            del st.session_state[f"pin-{run}"]
            address.follow(address.link("runs", run=run))
