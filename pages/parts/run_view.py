"""One run: its progress, what can be done with it, and its samples."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.pinning import offer_pin
from slicewatch.execution import background
from slicewatch.execution.browse import (
    SampleFilter,
    SampleReader,
    awaits_outcome,
    get_run,
    progress_of,
)
from slicewatch.gate import baselines
from slicewatch.judges.notices import with_judges
from slicewatch.model.phrases import count
from slicewatch.model.run import ACTIVE, OUTCOMES, RESUMABLE, Run
from slicewatch.reports.grid import by_slice, dimensions_in
from slicewatch.reports.spreadsheets import samples_csv
from slicewatch.store import releases
from slicewatch.store.database import Store

_SAMPLES_A_PAGE = 20
_SLICES_A_PAGE = 25


def show_run(store: Store, run: Run) -> None:
    if _is_moving(store, run):
        _show_live(store, run.run)
    else:
        _show_summary(store, run)
        _offer_actions(store, run)
    if run.samples:
        view = address.switch("Show", "view", {"samples": "Samples", "slices": "Slices"})
        (_show_samples if view == "samples" else _show_slices)(store, run)


def _is_moving(store: Store, run: Run) -> bool:
    return run.status in ACTIVE or awaits_outcome(store, run.run)


@st.fragment(run_every=0.7)
def _show_live(store: Store, run_id: str) -> None:
    run = get_run(store, run_id)
    if not _is_moving(store, run):
        st.rerun()
    _show_summary(store, run)
    progress = progress_of(store, run)
    counted = f"{progress.step.capitalize()}: {progress.done:,} of {progress.total:,}"
    text = {"queued": "Starting…", "finished": "Finishing…"}.get(run.status, counted)
    st.progress(progress.done / progress.total, text=text)
    if run.status in ACTIVE and controls.button("Cancel", icon=":material/stop_circle:"):
        with frame.explained():
            background.cancel(store, run.run)


def _show_summary(store: Store, run: Run) -> None:
    markup.show_linked(
        "run.summary",
        run=run if run.status in ACTIVE else with_judges(store, run),
        is_baseline=releases.pinned_run(store, run.suite) == run.run,
        release=next(iter(releases.newest_first(store, candidate_run=run.run, limit=1)), None),
    )


def _offer_actions(store: Store, run: Run) -> None:
    pinned = releases.pinned_run(store, run.suite)
    if run.run == pinned:
        for warning in baselines.weaknesses(store, run):
            markup.notice("error", warning)
        return
    with frame.explained(), st.container(horizontal=True):
        if run.status in RESUMABLE:
            if controls.button("Resume", icon=":material/resume:", type="primary"):
                background.relaunch(store, run.run)
                st.rerun()
            return
        if run.partial or run.kind != "golden":
            return
        if pinned and st.button("Compare with the baseline", icon=":material/compare_arrows:"):
            address.follow(address.link("releases", view="runs", candidate=run.run))
        if not run.variant:
            offer_pin(store, run.run)


def _show_samples(store: Store, run: Run) -> None:
    reader = SampleReader(store, run.run)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = address.select("Slice", "slice", list(reader.suite.slices), clears=["page"])
        outcome = address.select("Outcome", "outcome", ["any", *OUTCOMES], clears=["page"])
        text = address.search("Search", "q", "In the case, output or error", clears=["page"])
        keys = reader.keys(SampleFilter(name, None if outcome == "any" else outcome, text))
        st.download_button(
            "CSV",
            lambda: samples_csv(reader.read(keys)),
            f"{run.run}-samples.csv",
            on_click="ignore",
            icon=":material/download:",
        )
    if not keys:
        markup.note("No sample matches. Clear the search, or choose another slice or outcome.")
        return
    shown, page_buttons = address.paged(keys, _SAMPLES_A_PAGE, "page")
    markup.note(f"{count(len(keys), 'sample')}. Click one to open it.")
    markup.show("run.samples", rows=list(reader.read(shown)), cases=reader.suite.by_id)
    page_buttons()


def _show_slices(store: Store, run: Run) -> None:
    if run.status != "finished":
        markup.note("Slices are scored when the run has finished.")
        return
    shown, page_buttons = address.paged(
        list(by_slice(run.cells).items()), _SLICES_A_PAGE, "slices_page"
    )
    markup.show_linked("run.slices", run=run, rows=dict(shown), dimensions=dimensions_in(run.cells))
    page_buttons()
