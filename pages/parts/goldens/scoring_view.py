"""How a suite's cases are scored. A scorer's form follows from its own fields, a plugin's too."""

import json
from collections.abc import Callable
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from pages.parts import address, controls, frame, markup
from pages.parts.goldens.case_form import HINTS
from pages.parts.goldens.case_list import Desk
from slicewatch import store, suites
from slicewatch.context import Context
from slicewatch.model.defaults import OF_A_RUN
from slicewatch.model.dimensions import BUILT_IN_SCORES
from slicewatch.model.scorer import Scorer
from slicewatch.scorers.judge import SIMILARITY

#: Set only in a suite file.
_NOT_OFFERED = ("api_base", "api_key_env", "params", "price", "temperature", "by_mean")
_LABELS = {
    "negate": "Must not",
    "graded": "Gate the mean score, with no cut",
    "value": "Against",
    "k": "Among the first",
    "facts": "Fail an answer that changes a fact",
    "whole_words": "Whole words and numbers",
}
_FIRST = ("cosine", "exact", "contains", "regex", "json", "label", "number", "fields")
Reader = Callable[[], Any]
_NEW = "+"


def choose_scorer(old: Scorer | None, judges: list[str], key: str, *, is_task: bool) -> Reader:
    """Draws the form. What it returns reads the spec, and raises InputError for a bad one."""
    kinds = suites.api.scorer_kinds()
    start = old.type if old else "cosine" if is_task else "judge"
    options = list(dict.fromkeys([*_FIRST, *kinds, start]))
    kind = st.selectbox("Scorer", options, options.index(start), key=f"scorer-{key}")
    written = old.written() if old and old.type == kind else {"type": kind}
    if kind not in kinds:
        markup.note("This scorer is set in the suite's file.")
        return lambda: written
    about = HINTS.get(kind) or (vars(kinds[kind]).get("__doc__") or "").partition("\n\n")[0]
    markup.note(about.replace("`", ""))
    own, written = kinds[kind].model_fields, kinds[kind].changed_defaults(written) | written
    fields = {f.alias or n: f for n, f in own.items() if n not in Scorer.model_fields}
    fields |= {name: own[name] for name in ("threshold", "graded", "negate")}
    for name in (*_NOT_OFFERED, *(("threshold", "graded", "negate") if kind == "label" else ())):
        fields.pop(name, None)
    if kind == "judge":
        named = written.get("judge", SIMILARITY if is_task else judges[0])
        names = list(dict.fromkeys([SIMILARITY, *judges, named]))
        written["judge"] = st.selectbox("Judge", names, names.index(named), key=f"judge-{key}")
        kept = ("model", "threshold") if written["judge"] == SIMILARITY else ("threshold",)
        fields = {name: fields[name] for name in kept}
    readers, of_a_run = {}, OF_A_RUN.get(kinds[kind].__name__, {})
    for are_boxes in (False, True):
        with st.container(horizontal=True):
            for name, field in fields.items():
                if (_plain(field.annotation) is bool) == are_boxes:
                    place, usual = f"{key}-{kind}-{name}", of_a_run.get(name)
                    readers[name] = _field(name, field, written.get(name), place, usual)

    def read() -> dict[str, Any]:
        given = written | {name: each() for name, each in readers.items()}
        return {name: value for name, value in given.items() if value is not None}

    return read


def _field(name: str, field: FieldInfo, value: Any, key: str, usual: Any) -> Reader:
    """A field that is empty, or was left as it came, leaves the scorer's default."""
    label = markup.plain(_LABELS.get(name, name.replace("_", " ").capitalize()))
    kind = _plain(field.annotation)
    if usual is None and not field.is_required():
        usual = field.get_default(call_default_factory=True)
    hint = "Needed" if field.is_required() else "" if usual is None else str(usual)
    now: Any = usual if value is None else value
    if kind is bool:
        ticked = st.checkbox(label, bool(now), key=key)
        now = None if value is None and ticked == bool(usual) else ticked
    elif get_origin(kind) is Literal:
        options = get_args(kind)
        now = st.selectbox(label, options, options.index(now) if now in options else 0, key=key)
    elif name == "threshold":
        now = controls.pass_mark(value, placeholder="The scorer's", key=key)
    elif kind in (int, float):
        shown = "%d" if kind is int else "%g"
        start = None if value is None else kind(value)
        now = st.number_input(
            label,
            value=start,
            step=1 if kind is int else 0.01,
            format=shown,
            placeholder=hint,
            key=key,
        )
    elif kind is str:
        hint = "The expected output" if name in ("value", "pattern") else hint
        now = st.text_input(label, value or "", placeholder=hint, key=key) or None
    else:
        text = "" if value is None else json.dumps(value, ensure_ascii=False)
        text = st.text_input(label, text, placeholder=hint or "As JSON", key=key)
        return partial(suites.case_table.setting_from_json, name, text)
    return lambda: now


def _plain(annotation: Any) -> Any:
    """Without None and without bounds, which the scorer itself checks."""
    if get_origin(annotation) in (Union, UnionType):
        choices = [each for each in get_args(annotation) if each is not NoneType]
        return _plain(choices[0]) if len(choices) == 1 else annotation
    return _plain(get_args(annotation)[0]) if get_origin(annotation) is Annotated else annotation


def show_scoring(desk: Desk) -> None:
    definition = desk.suite.definition
    listing, editor = st.columns([2, 3], gap="large")
    asked = st.query_params.get("dimension", "task")
    name = asked if asked in (*definition.dimensions, _NEW) else "task"
    with listing:
        markup.show_linked("goldens.scorers", definition=definition, chosen=name)
        if controls.button("Add a metric", icon=":material/add:"):
            desk.show_next(view="scoring", dimension=_NEW)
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
        desk.show_next("Saved the scoring.", view="scoring", dimension=metric)

    with st.container(horizontal=True):
        saving = controls.button("Save scoring", type="primary")
        if old and controls.button("Remove", icon=":material/delete:", type="tertiary"):
            said = f'"{name}" is then no longer scored or gated. Past releases keep its cells.'
            controls.ask(said, "Remove it", lambda ctx: _remove(ctx, definition.name, name))
    if saving:
        controls.unless_new(
            ctx, "a metric", metric, definition.metrics if name == _NEW else (), save
        )


def _remove(ctx: Context, suite: str, name: str) -> None:
    if name in BUILT_IN_SCORES:
        suites.editing.set_scorer(ctx, suite, None, name)
    else:
        suites.editing.set_metric(ctx, suite, name, None)
    address.go("goldens", suite=suite, view="scoring")


def _offer_length_tag(desk: Desk) -> None:
    is_on = desk.suite.definition.length_tag
    label = "Stop slicing by length" if is_on else "Slice by length"
    advice = "Tags each case as length=short, medium or long."
    if controls.button(label, icon=":material/straighten:", type="tertiary", help=advice):
        suites.editing.set_length_tag(desk.ctx, desk.suite.name, not is_on)
        desk.show_next("Saved.", view="scoring")
