"""Proposes traces as new golden cases, for a person to review."""

from dataclasses import replace

import streamlit as st

from pages.parts import address, controls, markup
from slicewatch import suites, traces
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.case import ALL, Case
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import count, when
from slicewatch.model.suite import Suite
from slicewatch.traces.backfill import Proposed


def _proposal(ctx: Context, suite: Suite, size: int | None, within: str) -> list[Proposed]:
    """It stays as it is while it is reviewed, whatever traces arrive."""
    asked, kept = (suite.name, size, within), st.session_state.get("proposal")
    if not (kept and kept[0] == asked and kept[1]):
        with st.spinner("Choosing…"):
            kept = asked, traces.backfill.propose(ctx, suite, size, within)
        st.session_state["proposal"] = kept
    return list(kept[1])


def show_backfill(ctx: Context, suite: Suite) -> None:
    found = traces.traffic.coverage(ctx, suite)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        within = address.select(
            "From", "slice", [ALL, *(s.slice for s in found.slices if s.traces)]
        )
        size = st.number_input("Cases", 1, limits.SAMPLED_TRACES, None, placeholder="What is due")
        expect_outputs = st.toggle("Expect production's answer where nothing is expected")
        if st.button("Propose anew", icon=":material/refresh:", type="tertiary"):
            st.session_state.pop("proposal", None)
    proposal = _proposal(ctx, suite, size, within)
    last = f"on {when(found.stratified_at)}" if found.stratified_at else "never"
    if not proposal:
        markup.note(f"No recent trace is new to the golden set. Last restratified: {last}.")
        return
    markup.note(
        "The slices that lack most come first, and each trace is unlike those before it. Correct "
        f"the expected answers, and untick what does not belong. Last restratified: {last}."
    )
    cases = _reviewed(proposal, expect_outputs, key=digest([each.case.id for each in proposal]))
    label = f"Add {count(len(cases), 'case')}"
    if controls.button(label, type="primary", icon=":material/add:", key="add-reviewed"):
        if lacking := traces.backfill.without_expected(suite, cases):
            raise InputError(
                f"{len(lacking):,} of these have no expected answer. Fill those in, untick them, "
                "or expect production's answer."
            )
        traces.backfill.accept(ctx, suite.name, cases)
        del st.session_state["proposal"]
        file = suites.history.file_left_behind(ctx, suite.name)
        export = f" They are not in {file}: export the suite on Goldens." if file else ""
        markup.say_next("passed", f"Added {count(len(cases), 'case')}.{export}")
        address.follow(address.link("traces", suite=suite.name))


def _reviewed(proposal: list[Proposed], expect_outputs: bool, key: str) -> list[Case]:
    cases = [each.with_output_expected() if expect_outputs else each.case for each in proposal]
    rows = [
        {
            "Add": True,
            "Input": case.text,
            "Expected": case.expected,
            "Production answered": each.output or "",
            "Slices": " ".join(case.slices[1:]),
        }
        for case, each in zip(cases, proposal, strict=True)
    ]
    wide = st.column_config.TextColumn(width="medium")
    edited = st.data_editor(
        rows,
        disabled=["Input", "Production answered", "Slices"],
        column_config={"Input": wide, "Expected": wide, "Production answered": wide},
        height=460,
        key=key,
    )
    return [
        replace(case, expected=str(row["Expected"] or ""))
        for case, row in zip(cases, edited, strict=True)
        if row["Add"]
    ]
