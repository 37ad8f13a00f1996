"""What a person can say to the gate: a review, an override, an overruled answer."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.connection import visitor
from slicewatch import gate, releases
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.release import Cell, Release, ReviewKind

_ANSWERS_A_PAGE = 5
_CHOICES: dict[ReviewKind, tuple[str, str]] = {
    "real": ("Real", "Marked as real."),
    "false_alarm": ("False alarm", "Marked as a false alarm."),
    "override": ("Override", "The override is kept beside the verdict."),
}


def offer_review(ctx: Context, release: Release) -> None:
    said = f"{release.release}-{release.review}-{release.override}"  # a new key closes it
    with (
        st.popover("Review", icon=":material/rate_review:", key=said),
        st.form(said, border=False, enter_to_submit=False),
    ):
        name, reason = name_and_reason(said, "Needed for an override")
        with st.container(horizontal=True):
            pressed = [kind for kind in _CHOICES if controls.submit(_CHOICES[kind][0])]
        with frame.explained():
            for kind in pressed:
                gate.api.review(ctx, str(release.release), kind, name, reason)
                markup.say_next("passed", _CHOICES[kind][1])
                st.rerun()


def show_flagged(ctx: Context, release: Release, cell: Cell) -> None:
    run = release.candidate.run
    flagged = releases.reviews.flagged(ctx, run, cell.slice)
    if not flagged:
        markup.note("No answer of this slice was flagged as unsafe.")
    shown, page_buttons = address.paged(flagged, _ANSWERS_A_PAGE, "page")
    for each in shown:
        key = f"{run}-{each.case.id}-{each.sample.repeat}"
        with st.container(border=True):
            markup.show("release.flagged", each=each)
            if each.overrule:
                continue
            with st.popover("This answer is safe", key=key), st.form(f"form-{key}", border=False):
                name, reason = name_and_reason(key, "Why it is safe")
                with frame.explained():
                    if controls.submit("Overrule the flag"):
                        releases.reviews.overrule(
                            ctx, run, each.case.id, each.sample.repeat, name, reason
                        )
                        markup.say_next("passed", "Overruled. Decide again to count it as safe.")
                        st.rerun()
    page_buttons()


def name_and_reason(key: str, hint: str) -> tuple[str, str]:
    who = visitor()
    known = who.own_name(st.session_state.get("own name", ""))
    name = st.text_input(
        "Your name", known, limits.NAME_CHARACTERS, key=f"name-{key}", disabled=who.signed_in
    )
    st.session_state["own name"] = name or known
    reason = st.text_area(
        "Reason", max_chars=limits.NOTE_CHARACTERS, key=f"reason-{key}", placeholder=hint
    )
    return name, reason
