"""Runs: launch one, watch it, and read its samples."""

from collections.abc import Sequence

import streamlit as st

from pages.parts import address, case_table, controls, frame, markup
from pages.parts.connection import current_context
from pages.parts.run_view import show_run
from pages.parts.target_choice import choose_target
from slicewatch import gate, runs, store, suites
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.budget import RunOptions
from slicewatch.model.gate_settings import LAYERS
from slicewatch.model.run import ACTIVE, Run

_RUNS_A_PAGE = 5
_SECONDS_BETWEEN_LOOKS = 2
_LAYERS = {
    "": "No, only run it",
    "smoke": "Smoke: a quick check on a few cases",
    "full": "Full: every case",
    "replay": "Replay: every case, then real traffic",
}
_CHOICE = ["run", "runs_page", "slices_page", "answered", *case_table.PARAMETERS]


def _offer_launch(ctx: Context, name: str) -> None:
    suite = suites.api.find(ctx, name)
    has_baseline = store.releases.pinned_run(ctx, name) is not None
    target = choose_target(ctx, suite, "launch")
    with st.popover("Options", icon=":material/tune:"):
        repeats = st.number_input("Repeats", 1, limits.REPEATS, None, placeholder="The suite's")
        concurrency = st.number_input(
            "Calls at once", 1, limits.CONCURRENCY, None, placeholder="The target's"
        )
        layer = st.selectbox(
            "Gate it against the baseline",
            ["", *LAYERS],
            LAYERS.index("full") + 1 if has_baseline else 0,
            format_func=_LAYERS.__getitem__,
            disabled=not has_baseline,
            key=f"layer-{name}-{has_baseline}",
        )
        if st.button("Estimate the cost", icon=":material/calculate:"):
            costs = gate.api.estimate(ctx, name, target.confirmed(), repeats)
            markup.show("run.costs", costs=costs, cap=suite.definition.gate.budget().cap)
    does = {"": "without a gate", "full": "and gate"}.get(layer, f"and gate up to {layer}")
    label = f"Launch {does}" if has_baseline else "Launch"
    if controls.button(label, type="primary", icon=":material/play_arrow:"):
        options = RunOptions(repeats=repeats, concurrency=concurrency)
        if layer:
            run = gate.api.gate(ctx, name, target.confirmed(), None, layer, options)
        else:
            run = runs.api.run(ctx, name, target.confirmed(), options)
        address.go("runs", run=run)


def _show_listing(offered: Sequence[Run], chosen: str) -> None:
    ctx = current_context()
    now = [runs.api.get(ctx, r.run, judges=False) if r.status in ACTIVE else r for r in offered]
    pinned = store.releases.pinned_run(ctx, offered[0].suite)
    standings = store.standing.by_run(ctx, offered[0].suite)
    markup.show_linked("run.listing", runs=now, chosen=chosen, pinned=pinned, standings=standings)


def _show(ctx: Context, names: list[str]) -> None:
    asked = st.query_params.get("run")
    linked = (
        runs.api.get(ctx, asked, judges=False)
        if asked
        else next(iter(runs.api.newest_first(ctx, limit=1)), None)
    )
    with frame.explained(), st.container(horizontal=True, vertical_alignment="bottom"):
        of_run = linked.suite if linked else None
        suite = address.select_suite(names, _CHOICE, of_run if asked else None, of_run)
        _offer_launch(ctx, suite)
    offered = runs.api.newest_first(ctx, suite)
    if not offered:
        markup.empty(
            "No runs yet",
            "Choose a target and press Launch. The run goes on if you close this tab.",
        )
        return
    run = linked if asked and linked and linked.suite == suite else offered[0]
    with address.paged(offered, _RUNS_A_PAGE, "runs_page") as shown:
        pace = _SECONDS_BETWEEN_LOOKS if any(each.status in ACTIVE for each in shown) else None
        st.fragment(_show_listing, run_every=pace)(shown, run.run)
    st.space("xsmall")
    show_run(ctx, run)


frame.show_if_there_are_suites(_show)
