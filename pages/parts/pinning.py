"""Pins a run, after saying what that will cost."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.review_forms import name_and_reason
from slicewatch import baselines, gate
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.messages import sentence
from slicewatch.model.release import Release
from slicewatch.model.run import NOISY_PIN, STEADY_PIN


def offer_pin(ctx: Context, run: str, release: Release | None = None) -> None:
    label = "Promote to baseline" if release else "Pin as the baseline"
    panel = st.popover(label, icon=":material/keep:", key=f"pin-{run}", on_change="rerun")
    if not panel.open:  # pricing reads the target's files
        return
    with panel:
        repeats, stop = None, None if release else baselines.pins.standing_stop(ctx, run)
        for doubt in baselines.pins.doubts(ctx, run):
            markup.notice("hold", sentence(doubt, "page"))
        if found := baselines.api.deepening(ctx, run):
            have, usual, cost_of = found
            repeats = st.number_input("Repeats", have, limits.REPEATS, usual)
            cost = cost_of(repeats)
            markup.note(f"A deep baseline keeps false alarms rare. This takes {cost.phrase}, once.")
            if repeats == usual == STEADY_PIN:
                markup.note(f"If its answers turn out noisy, it is drawn on to {NOISY_PIN}.")
            repeats = None if repeats == usual else repeats
        else:
            markup.note("It is pinned as it is, with no call.")
        with frame.explained():
            if _overridden(ctx, stop) if stop else controls.button("Pin it", type="primary"):
                promoted = release.release if release else None
                baselines.api.pin_run(ctx, run, repeats, release=promoted)
                del st.session_state[f"pin-{run}"]
                address.follow(address.link("runs", run=run))


def _overridden(ctx: Context, stop: Release) -> bool:
    key = f"override-{stop.release}"
    with st.form(key, border=False, enter_to_submit=False):
        name, reason = name_and_reason(key, "Why it should be the baseline all the same")
        if pressed := controls.submit("Override and pin it", type="primary"):
            gate.api.review(ctx, str(stop.release), "override", name, reason)
    return pressed
