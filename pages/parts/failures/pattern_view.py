"""The patterns among failures, and making one a slice."""

import streamlit as st

from pages.parts import controls, frame, markup
from pages.parts.connection import note_press
from pages.parts.target_choice import choose_model
from slicewatch import curation, runs, store
from slicewatch.context import Context
from slicewatch.model.curation import Failures
from slicewatch.model.phrases import count


@st.cache_resource(max_entries=8, show_spinner="Looking for patterns…")
def _found(_ctx: Context, subject: str, samples: int) -> Failures:
    return curation.api.find_failures(_ctx, subject)


def failures_of(ctx: Context, subject: str) -> Failures:
    """A run can gain samples, and is then read again."""
    is_a_run = not subject.startswith("rel-")
    return _found(ctx, subject, runs.api.get(ctx, subject, judges=False).samples if is_a_run else 0)


def show_patterns(ctx: Context, found: Failures) -> None:
    kept: Failures = st.session_state.get(key := f"retitled-{found.subject}", found)
    found = kept if kept.cases == found.cases else found
    now = store.suites.current(ctx, found.suite)
    pressed = markup.show_linked(
        "failures.patterns",
        found=found,
        cases=runs.browse.suite_of(ctx, found.run).by_id,
        slices=now.slices,
        may_edit=ctx.actor.role == "admin",
    )
    with frame.explained():
        if pressed and pressed.isdecimal():
            note_press()
            pattern = curation.api.numbered(found, int(pressed))
            tag = curation.api.make_a_slice(ctx, found, pattern)
            said = (
                f"Tagged {count(len(pattern.members), 'case')} as {tag}. It is gated from now on."
            )
            markup.say_next("ok", said)
            st.rerun()
        if found.patterns:
            with st.popover("Let a model word the titles", icon=":material/edit:", type="tertiary"):
                model = choose_model(ctx, now, "titles")
                if controls.button("Ask it"):
                    with st.spinner("Asking…"):
                        st.session_state[key] = curation.api.retitled(ctx, found, model())
                    st.rerun()
