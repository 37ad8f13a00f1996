"""Traffic against golden share, and the traffic that is near no golden case."""

import streamlit as st

from pages.parts import address, controls, frame, jobs, markup
from slicewatch import traces
from slicewatch.context import Context
from slicewatch.model.phrases import count
from slicewatch.model.suite import Suite

_SLICES_A_PAGE = 14
_MOST_CANDIDATES = 6


def show_coverage(ctx: Context, suite: Suite) -> None:
    name = suite.name
    found = traces.traffic.coverage(ctx, suite)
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
            jobs.watch(traces.api.infer_tags(ctx, name))
    jobs.show_latest(ctx, "infer", name, lambda _: address.link("traces", suite=name))
    for each in traces.inference.candidate_slices(ctx, name, found.traces)[:_MOST_CANDIDATES]:
        with st.form(f"adopt-{each.name}"), frame.explained():
            markup.show("traces.candidate", each=each)
            with st.container(horizontal=True, vertical_alignment="bottom"):
                tag = st.text_input("Its tag", placeholder="key=value", width=260)
                if controls.submit("Make it a slice"):
                    tagged = traces.inference.adopt(ctx, name, each.name, tag)
                    markup.say_next("passed", f"Tagged {count(tagged, 'trace')}.")
                    st.rerun()
