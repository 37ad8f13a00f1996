"""Runs: launch one, watch it, and read its samples."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.connection import current_store
from pages.parts.run_view import show_run
from pages.parts.target_choice import choose_target
from slicewatch.execution import background
from slicewatch.execution.browse import get_run, list_runs
from slicewatch.execution.plan import plan_run
from slicewatch.gate import jobs
from slicewatch.gate.costs import costs
from slicewatch.model import limits
from slicewatch.model.release import LAYERS
from slicewatch.store import releases, suites
from slicewatch.store.database import Store
from slicewatch.suites.sources import stored_suite

_RUNS_A_PAGE = 5
_CHOICE = ["run", "runs_page", "slice", "outcome", "q", "page", "slices_page"]


def _offer_launch(store: Store, suite: str) -> None:
    source = stored_suite(store, suite)
    has_baseline = releases.pinned_run(store, suite) is not None
    target = choose_target(store, source.suite, "launch")
    with st.popover("Options", icon=":material/tune:"):
        repeats = st.number_input("Repeats", 1, limits.REPEATS, None, placeholder="The suite's")
        concurrency = st.number_input(
            "Calls at once", 1, limits.CONCURRENCY, None, placeholder="The target's"
        )
        layer = st.selectbox(
            "Gate it against the baseline",
            [None, *LAYERS],
            LAYERS.index("full") + 1 if has_baseline else 0,
            format_func=lambda each: f"Up to the {each} layer" if each else "No, only run it",
            disabled=not has_baseline,
        )
        if st.button("Estimate the cost", icon=":material/calculate:"):
            plan = plan_run(source, target.confirmed(), repeats, concurrency)
            markup.show(
                "run.costs", costs=costs(store, plan), cap=source.suite.definition.gate.budget().cap
            )
    if controls.button("Launch", type="primary", icon=":material/play_arrow:"):
        plan = plan_run(source, target.confirmed(), repeats, concurrency)
        run = jobs.launch_gate(store, plan, layer) if layer else background.launch(store, plan)
        address.follow(address.link("runs", run=run))


def _show(store: Store) -> None:
    names = suites.names(store)
    if not names:
        frame.no_suites()
        return
    asked = st.query_params.get("run")
    linked = get_run(store, asked) if asked else next(iter(list_runs(store, limit=1)), None)
    with frame.explained(), st.container(horizontal=True, vertical_alignment="bottom"):
        default = linked.suite if linked else None
        suite = address.select("Suite", "suite", names, default=default, clears=_CHOICE)
        _offer_launch(store, suite)
    runs = list_runs(store, suite)
    if not runs:
        markup.show_linked(
            "common.empty",
            title="No runs yet",
            message="Choose a target and press Launch. The run goes on if you close this tab.",
        )
        return
    run = linked if asked and linked and linked.suite == suite else runs[0]
    shown, page_buttons = address.paged(runs, _RUNS_A_PAGE, "runs_page")
    pinned = releases.pinned_run(store, suite)
    markup.show_linked("run.listing", runs=shown, chosen=run.run, pinned=pinned)
    page_buttons()
    st.space("xsmall")
    show_run(store, run)


_show(current_store())
