"""The form of any scorer, a plugin's too. Its fields follow from the scorer's own."""

import json
from collections.abc import Callable
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from pages.parts import markup
from pages.parts.goldens.case_form import HINTS
from slicewatch import suites
from slicewatch.model.scorer import Scorer
from slicewatch.scorers.judge import SIMILARITY

#: Set only in a suite file.
_NOT_OFFERED = ("api_base", "api_key_env", "params", "price", "temperature")
_LABELS = {
    "negate": "Must not",
    "graded": "Gate the mean score, with no cut",
    "value": "Against",
    "k": "Among the first",
}
_FIRST = ("cosine", "exact", "contains", "regex", "json", "label", "number", "fields")
Reader = Callable[[], Any]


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
    readers = {}
    for are_boxes in (False, True):
        with st.container(horizontal=True):
            for name, field in fields.items():
                if (field.annotation is bool) == are_boxes:
                    readers[name] = _field(name, field, written.get(name), f"{key}-{kind}-{name}")

    def read() -> dict[str, Any]:
        given = written | {name: each() for name, each in readers.items()}
        return {name: value for name, value in given.items() if value is not None}

    return read


def _field(name: str, field: FieldInfo, value: Any, key: str) -> Reader:
    """An empty field leaves the scorer's default."""
    label, kind = (
        markup.plain(_LABELS.get(name, name.replace("_", " ").capitalize())),
        _plain(field.annotation),
    )
    usual = None if field.is_required() else field.get_default(call_default_factory=True)
    hint = "Needed" if field.is_required() else "" if usual is None else str(usual)
    now: Any = usual if value is None else value
    if kind is bool:
        now = st.checkbox(label, bool(now), key=key)
    elif get_origin(kind) is Literal:
        options = get_args(kind)
        now = st.selectbox(label, options, options.index(now) if now in options else 0, key=key)
    elif kind in (int, float):
        hint, shown = "The scorer's" if name == "threshold" else hint, "%d" if kind is int else "%g"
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
        text = st.text_input(label, text, placeholder="As JSON", key=key)
        return partial(suites.case_table.setting_from_json, name, text)
    return lambda: now


def _plain(annotation: Any) -> Any:
    """Without None and without bounds, which the scorer itself checks."""
    if get_origin(annotation) in (Union, UnionType):
        choices = [each for each in get_args(annotation) if each is not NoneType]
        return _plain(choices[0]) if len(choices) == 1 else annotation
    return _plain(get_args(annotation)[0]) if get_origin(annotation) is Annotated else annotation
