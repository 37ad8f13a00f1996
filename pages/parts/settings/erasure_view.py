"""Forgetting, pruning and deleting. Each shows what would go, and asks."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from pages.parts import confirm, controls, frame, markup
from slicewatch import erasure
from slicewatch.context import Context
from slicewatch.erasure import text as erasure_text
from slicewatch.model import limits
from slicewatch.model.erasure import Erasure

_FORGETTABLE = {
    "text": ("A text", "Such as a name or an address, in any letter case"),
    "trace": ("A trace", "Its id"),
    "case": ("A case", "SUITE/ID"),
}
_DELETABLE = {"run": "Run", "suite": "Suite", "audit": "Audit set", "comparison": "Comparison"}
_SHOW = "Show what would go"


def show_erasure(ctx: Context) -> None:
    for title, about, show in (
        ("Forget", "Erase a customer's words wherever they went. Verdicts stay.", _forget),
        ("Prune", "Drop old answers. Scores, charts and baselines stay.", _prune),
        ("Delete", "Remove one thing for good. Receipts and the audit log stay.", _delete),
    ):
        with st.container(border=True), frame.explained():
            st.subheader(title, anchor=False)
            markup.note(about)
            show(ctx)


def _forget(ctx: Context) -> None:
    kind = st.radio(
        "What",
        list(_FORGETTABLE),
        format_func=lambda each: _FORGETTABLE[each][0],
        horizontal=True,
        label_visibility="collapsed",
    )
    # Its key changes with each erasure, so that the field does not keep what was forgotten.
    key = f"forget-{erasure.api.count_so_far(ctx)}"
    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        label, hint = _FORGETTABLE[kind]
        given = st.text_input(label, placeholder=hint, key=f"{key}-{kind}", autocomplete="off")
        is_asked = controls.submit(_SHOW)
    if is_asked:
        text, trace, case = (given if each == kind else None for each in _FORGETTABLE)
        _ask(ctx, "Forget it", partial(erasure.api.forget, text=text, trace=trace, case=case))


def _prune(ctx: Context) -> None:
    with st.form("prune", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        days = st.number_input("Days to keep", 0, limits.KEPT_DAYS, 30, width=200)
        is_asked = controls.submit(_SHOW)
    if is_asked:
        _ask(ctx, "Prune them", partial(erasure.api.prune, keep_days=days))


def _delete(ctx: Context) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.selectbox("Kind", list(_DELETABLE), format_func=_DELETABLE.__getitem__, width=200)
        names = erasure.api.deletable(ctx, kind)
        name = st.selectbox("Which", list(names), None, names.__getitem__)
        is_asked = controls.button(_SHOW, key="delete", disabled=name is None)
    if is_asked and name:
        _ask(ctx, "Delete it", partial(erasure.api.delete, kind=kind, name=name))


def _ask(ctx: Context, label: str, erase: Callable[..., Erasure]) -> None:
    def carry_out(ctx: Context) -> None:
        bar = st.progress(0.0, "Erasing…")
        shown = ctx.but(on_progress=lambda now: bar.progress(now.done / now.total, "Erasing…"))
        done = erase(shown, yes=True)
        markup.say_next("error" if done.is_refused else "passed", _said(done))

    with st.spinner("Looking…"):
        found = erase(ctx)
    if found.goes:
        confirm.ask(_said(found) + "\nThis can't be undone.", label, carry_out)
    markup.notice("hold", _said(found))


def _said(erasure: Erasure) -> str:
    return "\n".join(erasure_text.lines(erasure))
