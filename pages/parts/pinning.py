"""Pins a run, after saying what that will cost."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.review_forms import name_and_reason
from slicewatch.gate import baselines, jobs, reviews
from slicewatch.model import limits
from slicewatch.model.release import Release
from slicewatch.store.database import Store


def offer_pin(store: Store, run: str, release: Release | None = None) -> None:
    label = "Promote to baseline" if release else "Pin as the baseline"
    panel = st.popover(label, icon=":material/keep:", key=f"pin-{run}", on_change="rerun")
    if not panel.open:  # pricing reads the target's files
        return
    with panel:
        repeats, stop = None, None if release else baselines.standing_stop(store, run)
        for doubt in baselines.doubts(store, run):
            markup.notice("hold", doubt)
        if found := baselines.plan_to_deepen(store, run):
            plan, usual = found
            repeats = st.number_input("Repeats", plan.repeats, limits.REPEATS, usual)
            cost = baselines.deepening(store, plan, repeats)
            markup.note(f"A deep baseline keeps false alarms rare. This takes {cost.phrase}, once.")
        else:
            markup.note("It is pinned as it is, with no call.")
        with frame.explained():
            if _overridden(store, stop) if stop else controls.button("Pin it", type="primary"):
                jobs.launch_pin(store, run, repeats, release)
                del st.session_state[f"pin-{run}"]
                address.follow(address.link("runs", run=run))


def _overridden(store: Store, stop: Release) -> bool:
    key = f"override-{stop.release}"
    with st.form(key, border=False, enter_to_submit=False):
        name, reason = name_and_reason(key, "Why it should be the baseline all the same")
        if pressed := controls.submit("Override and pin it", type="primary"):
            reviews.add(store, stop, "override", name, reason)
    return pressed
