"""How a suite's cases are scored: the built-in dimensions, and its own metrics."""

import streamlit as st

from pages.parts import address, confirm, controls, frame, markup
from pages.parts.goldens.desk import Desk
from pages.parts.goldens.scorer_form import choose_scorer
from slicewatch import store, suites
from slicewatch.context import Context
from slicewatch.model.dimensions import BUILT_IN_SCORES

_NEW = "+"


def show_scoring(desk: Desk) -> None:
    definition = desk.suite.definition
    listing, editor = st.columns([2, 3], gap="large")
    asked = st.query_params.get("dimension", "task")
    name = asked if asked in (*definition.dimensions, _NEW) else "task"
    with listing:
        markup.show_linked("goldens.scorers", definition=definition, chosen=name)
        if controls.button("Add a metric", icon=":material/add:"):
            desk.go(view="scoring", dimension=_NEW)
        _offer_length_tag(desk)
    with editor, st.container(border=True), frame.explained():
        _edit(desk, name)


def _edit(desk: Desk, name: str) -> None:
    ctx, definition = desk.ctx, desk.suite.definition
    markup.show("common.heading", title="A new metric" if name == _NEW else name)
    metric = st.text_input("Name", max_chars=40, placeholder="tone") if name == _NEW else name
    judges = list(dict.fromkeys([*definition.judges, *store.judges.edited(ctx), "nli"]))
    old = definition.scorer_of(name)
    read = choose_scorer(old, judges, f"{definition.name}-{name}", is_task=name == "task")
    if name not in BUILT_IN_SCORES:
        markup.note(
            'It is held to a case\'s "expected:NAME" column, or else to its expected output.'
        )

    def save(ctx: Context, metric: str) -> None:
        if name in BUILT_IN_SCORES:
            suites.editing.set_scorer(ctx, definition.name, read(), name)
        else:
            suites.editing.set_metric(ctx, definition.name, metric, read())
        desk.go("Saved the scoring.", view="scoring", dimension=metric)

    with st.container(horizontal=True):
        saving = controls.button("Save scoring", type="primary")
        if old and controls.button("Remove", icon=":material/delete:", type="tertiary"):
            said = f'"{name}" is then no longer scored or gated. Past releases keep its cells.'
            confirm.ask(said, "Remove it", lambda ctx: _remove(ctx, definition.name, name))
    if saving:
        confirm.unless_new(
            ctx, "a metric", metric, definition.metrics if name == _NEW else (), save
        )


def _remove(ctx: Context, suite: str, name: str) -> None:
    if name in BUILT_IN_SCORES:
        suites.editing.set_scorer(ctx, suite, None, name)
    else:
        suites.editing.set_metric(ctx, suite, name, None)
    address.follow(address.link("goldens", suite=suite, view="scoring"))


def _offer_length_tag(desk: Desk) -> None:
    is_on = desk.suite.definition.length_tag
    label = "Stop slicing by length" if is_on else "Slice by length"
    advice = "Tags each case as length=short, medium or long."
    if controls.button(label, icon=":material/straighten:", type="tertiary", help=advice):
        suites.editing.set_length_tag(desk.ctx, desk.suite.name, not is_on)
        desk.go("Saved.", view="scoring")
