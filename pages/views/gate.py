"""Gate: how often it cried wolf, its thresholds, and its baselines."""

from functools import partial

import streamlit as st

from pages.parts import address, controls, downloads, frame, markup
from pages.parts.threshold_form import edit_thresholds, save_thresholds
from slicewatch import baselines, gate, releases, suites
from slicewatch.context import Context
from slicewatch.model.budget import RunOptions
from slicewatch.model.phrases import file_stem
from slicewatch.model.suite import Suite

_VIEWS = {"alarms": "False alarms", "thresholds": "Thresholds", "baselines": "Baselines"}
_ROWS_A_PAGE = 12


def _show_false_alarms(ctx: Context, suite: Suite) -> None:
    record = releases.reviews.track_record(ctx, suite.name)
    markup.show_linked("gate.track_record", record=record)
    other = "warn" if record.mode == "block" else "block"
    label = "Switch to blocking" if other == "block" else "Only warn"
    advised = other == "block" and record.ready_to_block
    if controls.button(
        label, type="primary" if advised else "secondary", icon=":material/swap_horiz:"
    ):
        if other == "warn":
            said = "A release that regresses is then still reported, but CI no longer fails on it."
            controls.ask(said, "Only warn", partial(_switch, suite, other))
        _switch(suite, other, ctx)
    with address.paged(record.stops, _ROWS_A_PAGE) as shown:
        markup.show_linked("gate.stops", stops=shown)


def _switch(suite: Suite, mode: str, ctx: Context) -> None:
    settings = suite.definition.gate
    save_thresholds(ctx, suite, gate.thresholds.changed(suite, settings, {"mode": mode}), settings)
    st.rerun()


def _show_baselines(ctx: Context, suite: Suite) -> None:
    pins = baselines.pins.history(ctx, suite.name)
    if not pins:
        markup.empty(
            "No baseline yet",
            "Run what is in production now, and pin that run.",
            "runs",
            "Launch a run",
        )
        return
    current = pins[0].run
    for warning in baselines.pins.weaknesses(ctx, current):
        markup.notice("error", warning)
    with address.paged(pins, _ROWS_A_PAGE) as shown:
        back_to = markup.show_linked("gate.pins", pins=shown, current=pins[0])
    if back_to in {pin.run.run for pin in pins}:
        said = f"{back_to} takes the place of {current.run} as the baseline."
        controls.ask(said, "Go back to it", lambda ctx: _go_back(ctx, str(back_to)))
    downloads.button(
        "Baseline file for CI",
        lambda: baselines.api.export(ctx, suite.name)[1],
        f"{file_stem(suite.name)}-baseline.json",
        help="Commit it, and gate with --baseline FILE. It holds cases and answers in plain text.",
    )


def _go_back(ctx: Context, run: str) -> None:
    baselines.api.pin_run(ctx, run, RunOptions(repeats=1))
    markup.say_next("passed", f"{run} is the baseline again.")


def _show(ctx: Context, names: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = address.select_suite(names, ["page", "slice"])
        view = address.switch("Show", "view", _VIEWS, clears=["page", "slice"])
    suite = suites.api.stored(ctx, name)
    if view == "thresholds":
        edit_thresholds(ctx, suite)
    else:
        (_show_false_alarms if view == "alarms" else _show_baselines)(ctx, suite)


frame.show_if_there_are_suites(_show)
