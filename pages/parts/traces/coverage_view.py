"""Traffic against golden share, and the traffic that is near no golden case."""

import streamlit as st

from pages.parts import address, controls, frame, markup, progress
from slicewatch.execution.source import SuiteSource
from slicewatch.model.phrases import count
from slicewatch.store.database import Store
from slicewatch.traces import inference
from slicewatch.traces.coverage import coverage

_SLICES_A_PAGE = 14
_MOST_CANDIDATES = 6


def show_coverage(store: Store, source: SuiteSource) -> None:
    name = source.suite.name
    found = coverage(store, source.suite)
    shown, page_buttons = address.paged(found.slices, _SLICES_A_PAGE, "page")
    markup.show_linked("traces.coverage", found=found, slices=shown)
    page_buttons()
    if found.traces:
        with st.container(horizontal=True, vertical_alignment="center"):
            pressed = controls.button("Infer tags", icon=":material/label:")
            markup.note(
                f"Untagged traces: {found.untagged:,}. A local embedding model gives them the tags "
                "of their nearest golden cases, and groups traffic that is near none."
            )
        if pressed:
            with progress.shown("Embedding…") as advance:
                done = inference.infer_tags(store, source, on_progress=advance)
            markup.say_next("passed", done.sentence)
            st.rerun()
    for each in inference.candidate_slices(store, name, found.traces)[:_MOST_CANDIDATES]:
        with st.form(f"adopt-{each.name}"), frame.explained():
            markup.show("traces.candidate", each=each)
            with st.container(horizontal=True, vertical_alignment="bottom"):
                tag = st.text_input("Its tag", placeholder="key=value", width=260)
                if controls.submit("Make it a slice"):
                    tagged = inference.adopt(store, name, each.name, tag)
                    markup.say_next("passed", f"Tagged {count(tagged, 'trace')}.")
                    st.rerun()
