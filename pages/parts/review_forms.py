"""What a person can say to the gate: a review, an override, accepted edits, or a pin."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.connection import visitor
from slicewatch import baselines, decision, gate, releases, store
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.budget import RunOptions
from slicewatch.model.messages import sentence
from slicewatch.model.phrases import count
from slicewatch.model.release import Cell, Release, ReviewKind
from slicewatch.model.run import NOISY_PIN, STEADY_PIN
from slicewatch.releases.text import edits_caveat

_ANSWERS_A_PAGE = 5
_CHOICES: dict[ReviewKind, tuple[str, str]] = {
    "real": ("Real", "Marked as real. It stays stopped."),
    "false_alarm": (
        "False alarm",
        "Marked as a false alarm. It stays stopped until someone overrides it.",
    ),
    "override": ("Override and ship", "It may ship. The override is kept beside the verdict."),
}
_EDITS_A_PAGE = 10


def offer_review(ctx: Context, release: Release) -> None:
    said = f"{release.release}-{release.review}-{release.override}"  # a new key closes it
    with (
        st.popover("Review", icon=":material/rate_review:", key=said),
        st.form(said, border=False, enter_to_submit=False),
    ):
        markup.note("Real and False alarm only keep the gate's score. Only an override ships it.")
        name, reason = name_and_reason(said, "Needed for an override")
        with st.container(horizontal=True):
            pressed = [kind for kind in _CHOICES if controls.submit(_CHOICES[kind][0])]
        with frame.explained():
            for kind in pressed:
                gate.api.review(ctx, str(release.release), kind, name, reason)
                markup.rerun_saying("new", _CHOICES[kind][1])


def show_flagged(ctx: Context, release: Release, cell: Cell) -> None:
    run = release.candidate.run
    flagged = releases.reviews.flagged(ctx, run, cell.cases_of)
    if not flagged:
        markup.note("No answer of this slice was flagged as unsafe.")
    with address.paged(flagged, _ANSWERS_A_PAGE) as shown:
        for each in shown:
            with st.container(border=True):
                markup.show("release.flagged", each=each)
                if not each.overrule:
                    _offer_overruling(ctx, run, each.case.id, each.sample.repeat)


def _offer_overruling(ctx: Context, run: str, case: str, repeat: int) -> None:
    key = f"{run}-{case}-{repeat}"
    with st.popover("This answer is safe", key=key), st.form(f"form-{key}", border=False):
        name, reason = name_and_reason(key, "Why it is safe")
        with frame.explained():
            if controls.submit("Overrule the flag"):
                releases.reviews.overrule(ctx, run, case, repeat, name, reason)
                markup.rerun_saying("passed", "Overruled. Decide again to count it as safe.")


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


def show_edits(ctx: Context, release: Release) -> None:
    holds = bool(release.unedited and release.unedited.holds)
    with st.expander(f"{count(len(release.edits), 'edit')} since the pin", expanded=holds):
        edits = decision.ranking.worst_edits_first(release.edits)
        with address.paged(edits, _EDITS_A_PAGE, "edits_page") as shown:
            markup.show("release.edits", edits=shown)
        is_asked = any(each.code == "warn_mode_open" for each in release.findings)
        if (holds or is_asked) and release.release:
            _offer_acceptance(ctx, release)


def _offer_acceptance(ctx: Context, release: Release) -> None:
    key, waiting = f"accept-{release.release}", sum(not e.accepted_by for e in release.edits)
    with st.form(key, border=False, enter_to_submit=False), frame.explained():
        if said := edits_caveat(release.edits):
            markup.note(said)
        name, reason = name_and_reason(key, "Why these edits are right")
        is_published = store.runs.is_published(ctx, release.candidate.run)
        then = "for its next job" if is_published else "and decide again"
        label = f"Accept {count(waiting, 'edit')} {then}"
        if controls.submit(label, type="primary", icon=":material/check:"):
            decided = gate.api.accept_edits(ctx, str(release.release), name, reason)
            if decided == release.release:
                markup.say_next("ok", "Accepted. Run its job again.")
            address.go("releases", release=decided)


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
            markup.note(
                "Asking each case several times keeps false alarms rare. This takes "
                f"{cost.phrase}, once."
            )
            if repeats == usual == STEADY_PIN:
                markup.note(f"If its answers turn out noisy, each case is asked {NOISY_PIN} times.")
            repeats = None if repeats == usual else repeats
        else:
            markup.note("It is pinned as it is, with no call.")
        with frame.explained():
            if _overridden(ctx, stop) if stop else controls.button("Pin it", type="primary"):
                promoted = release.release if release else None
                baselines.api.pin_run(ctx, run, RunOptions(repeats=repeats), release=promoted)
                del st.session_state[f"pin-{run}"]
                address.go("runs", run=run)


def _overridden(ctx: Context, stop: Release) -> bool:
    key = f"override-{stop.release}"
    with st.form(key, border=False, enter_to_submit=False):
        name, reason = name_and_reason(key, "Why it should be the baseline all the same")
        if pressed := controls.submit("Override and pin it", type="primary"):
            gate.api.review(ctx, str(stop.release), "override", name, reason)
    return pressed
