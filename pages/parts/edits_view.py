"""A release's edits to the suite, case by case, and accepting them."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.review_forms import name_and_reason
from slicewatch import decision, gate
from slicewatch.context import Context
from slicewatch.model.phrases import count
from slicewatch.model.release import Release
from slicewatch.releases.text import edits_caveat

_EDITS_A_PAGE = 10


def show_edits(ctx: Context, release: Release) -> None:
    holds = bool(release.unedited and release.unedited.holds)
    with st.expander(f"{count(len(release.edits), 'edit')} since the pin", expanded=holds):
        shown, page_buttons = address.paged(
            decision.ranking.worst_edits_first(release.edits), _EDITS_A_PAGE, "edits_page"
        )
        markup.show("release.edits", edits=shown)
        page_buttons()
        if holds and release.release:
            _offer_acceptance(ctx, release)


def _offer_acceptance(ctx: Context, release: Release) -> None:
    key, waiting = f"accept-{release.release}", sum(not e.accepted_by for e in release.edits)
    with st.form(key, border=False, enter_to_submit=False), frame.explained():
        if said := edits_caveat(release.edits):
            markup.note(said)
        name, reason = name_and_reason(key, "Why these edits are right")
        label = f"Accept {count(waiting, 'edit')} and decide again"
        if controls.submit(label, type="primary", icon=":material/check:"):
            decided = gate.api.accept_edits(ctx, str(release.release), name, reason)
            address.follow(address.link("releases", release=decided))
