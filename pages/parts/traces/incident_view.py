"""Records incidents, and turns them into cases."""

import streamlit as st

from pages.parts import address, confirm, controls, frame, markup
from slicewatch import store, traces
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.suite import Suite
from slicewatch.traces.incidents import Incident

_INCIDENTS_A_PAGE = 6


def show_incidents(ctx: Context, suite: Suite) -> None:
    found, trace = traces.incidents.of_suite(ctx, suite), st.query_params.get("trace", "")
    with st.expander("Record an incident", expanded=bool(trace) or not found):
        _offer_form(ctx, suite, None, trace)
    shown, page_buttons = address.paged(found, _INCIDENTS_A_PAGE, "page")
    for each in shown:
        with st.container(border=True):
            markup.show_linked("traces.incident", key=each.incident, each=each)
            if each.case is None:
                _offer_case(ctx, each)
            with st.expander("Edit or delete"):
                _offer_form(ctx, suite, each, each.trace or "")
    page_buttons()


def _offer_form(ctx: Context, suite: Suite, old: Incident | None, linked_trace: str) -> None:
    # A new form after each new incident, so that its text can't be recorded again by mistake.
    key = old.incident if old else f"incident-{st.session_state.get('incidents', 0)}"
    slices = list(dict.fromkeys([*([old.slice] if old else []), *suite.slices]))
    with st.form(key, border=False, enter_to_submit=False), frame.explained():
        with st.container(horizontal=True):
            title = st.text_input(
                "What went wrong", old.title if old else "", limits.NAME_CHARACTERS
            )
            name = st.selectbox("Slice", slices, accept_new_options=True, width=240)
            trace = st.text_input("Trace id", linked_trace, width=240)
        details = {
            "trace": trace,
            "postmortem": st.text_area(
                "Postmortem", old.postmortem if old else "", max_chars=limits.POSTMORTEM_CHARACTERS
            ),
            "expected": st.text_input(
                "What the answer should have been", old.expected if old else ""
            ),
        }
        if old:
            _offer_changes(ctx, old, details | {"title": title, "slice_name": name})
        elif controls.submit("Record it", type="primary"):
            traces.api.record_incident(ctx, suite.name, title, name, **details)
            st.session_state["incidents"] = st.session_state.get("incidents", 0) + 1
            markup.say_next("passed", "Recorded. It needs a case within 48 hours.")
            address.follow(address.link("traces", suite=suite.name, view="incidents"))


def _offer_changes(ctx: Context, old: Incident, values: dict[str, str]) -> None:
    with st.container(horizontal=True):
        saving, deleting = controls.submit("Save the incident"), controls.submit("Delete")
    if saving:
        traces.incidents.change(ctx, old.incident, **values)
        markup.say_next("passed", "Saved.")
        st.rerun()
    if deleting:
        said = f'"{old.title}" and its postmortem are deleted.{" Its case stays." * bool(old.case)}'
        confirm.ask(said, "Delete it", lambda ctx: store.traces.remove_incident(ctx, old.incident))


def _offer_case(ctx: Context, each: Incident) -> None:
    with st.form(f"case-{each.incident}", border=False), frame.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            trace = st.text_input("Its trace", each.trace or "", width=240)
            expected = st.text_input("The right answer", each.expected)
            pressed = controls.submit("Make it a case", icon=":material/add_task:")
        if pressed:
            traces.incidents.make_case(ctx, each.incident, trace, expected)
            markup.say_next("passed", "Added to the replay bucket.")
            st.rerun()
