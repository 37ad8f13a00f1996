"""Production's own answers: their scores by slice, the falls, and what to do about one."""

from collections.abc import Sequence

import streamlit as st

from pages.parts import address, controls, frame, markup
from slicewatch import monitoring, store, suites
from slicewatch.context import Context
from slicewatch.model.definition import LiveSettings
from slicewatch.model.live import Fall
from slicewatch.model.phrases import count
from slicewatch.model.suite import Suite

_TRACES_A_PAGE, _SLICES_A_PAGE, _MOST_FALLS = 15, 20, 8


def show_live(ctx: Context, suite: Suite) -> None:
    if asked := st.query_params.get("fall"):
        _show_fall(ctx, store.live.get_fall(ctx, asked))
        return
    found = monitoring.live_view.summary(ctx, suite.name)
    markup.show_linked("live.banner", found=found, suite=suite.name)
    show_falls(found.open)
    with st.container(horizontal=True, vertical_alignment="center"), frame.explained():
        is_due = monitoring.watch.has_news(ctx, suite.name)
        if is_due and controls.button("Score what waits", type="primary", icon=":material/bolt:"):
            _score(ctx, suite.name)
        _offer_settings(ctx, suite)
        _offer_disputed(ctx, suite)
    if found.levels:
        with address.paged(list(found.levels), _SLICES_A_PAGE) as shown:
            markup.show_linked("live.levels", found=found, slices=shown, suite=suite.name)
    if ended := found.falls[len(found.open) :][:_MOST_FALLS]:
        st.subheader("Earlier falls", anchor=False)
        markup.show_linked("live.falls", key="ended", falls=ended)


def show_falls(falls: Sequence[Fall]) -> None:
    if shown := [each for each in falls if each.state == "open"][:_MOST_FALLS]:
        markup.show_linked("live.falls", falls=shown)


def _score(ctx: Context, suite: str) -> None:
    bar = st.progress(0.0, "Scoring…")
    watching = ctx.copy_with(on_progress=lambda at: bar.progress(at.done / at.total, "Scoring…"))
    markup.rerun_saying("ok", monitoring.api.score(watching, suite).tally)


def _offer_settings(ctx: Context, suite: Suite) -> None:
    now = suite.definition.live or LiveSettings()
    with (
        st.popover("Sample and cap", icon=":material/tune:"),
        st.form(f"live-{suite.name}", border=False),
    ):
        share = st.number_input("Traces to score, %", 0.01, 100.0, 100 * now.sample, 5.0, "%g")
        cost = st.number_input("Most that judges cost a day, $", 0.0, None, now.max_cost, 1.0)
        markup.note("Once this is saved, the server asks paid judges too, as traces arrive.")
        if controls.submit("Save"):
            suites.editing.set_live(ctx, suite.name, sample=share / 100, max_cost=cost)
            markup.rerun_saying("ok", "Saved.")


def _offer_disputed(ctx: Context, suite: Suite) -> None:
    for dimension, seen in monitoring.follow_up.disputed(ctx, suite).items():
        label = f"Label {count(len(seen), 'disputed answer')} ({markup.plain(dimension)})"
        advice = "Users and the judge see these differently. Your labels can tune the judge."
        if controls.button(label, icon=":material/rate_review:", help=advice):
            address.go("labelling", audit=monitoring.api.label_disputed(ctx, suite.name, dimension))


def _show_fall(ctx: Context, fall: Fall) -> None:
    markup.show_linked("live.fall", fall=fall)
    follow_up = monitoring.follow_up
    with st.container(horizontal=True, vertical_alignment="center"), frame.explained():
        view = address.switch(
            "Show", "show", {"traces": "Failing traces", "patterns": "Patterns"}, clears=["page"]
        )
        st.space("stretch")
        if controls.button(
            "Make an incident", help="Its worst traces become cases that must pass."
        ):
            markup.rerun_saying("ok", follow_up.make_incident(ctx, fall))
        if controls.button("Fill the reserve", help="Cases to ask when a gate doubts this slice."):
            markup.rerun_saying("ok", follow_up.fill_reserve(ctx, fall))
        if fall.state == "open" and controls.button("Accept the new level"):
            said = "Its alert ends, and only a further fall raises another."
            controls.ask(said, "Accept it", lambda ctx: monitoring.api.accept_fall(ctx, fall.id))
    if view == "patterns":
        with st.spinner("Looking for patterns…"):
            found, traffic = follow_up.patterns_of(ctx, fall)
        markup.show("live.patterns", found=found, cases=traffic.by_id)
        return
    ids = monitoring.live_view.failing_ids(ctx, fall)
    with address.paged(ids, _TRACES_A_PAGE) as shown:
        markup.note(f"{count(len(ids), 'failing trace')}, the worst and latest first.")
        scored = monitoring.live_view.scored_traces(ctx, fall.suite, shown)
        markup.show_linked("traces.listing", traces=scored, suite=fall.suite)
