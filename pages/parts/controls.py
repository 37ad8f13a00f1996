"""Buttons that change something. Whatever replaces, deletes or pays unannounced asks first."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import streamlit as st

from pages.parts import markup
from pages.parts.connection import current_context, note_press, visitor
from slicewatch.context import Context
from slicewatch.model import messages
from slicewatch.model.errors import SlicewatchError

_WAITING = "question"


def button(label: str, **options: Any) -> bool:
    return _acts(st.button(label, **_for_role(options)))


def submit(label: str, **options: Any) -> bool:
    return _acts(st.form_submit_button(label, **_for_role(options)))


def pass_mark(share: float | None, **options: Any) -> float | None:
    """A field in points, for a share from 0 to 1."""
    start = None if share is None else round(100.0 * share, 9)
    typed = st.number_input("Pass mark, points", 0.0, 100.0, start, 1.0, "%g", **options)
    return None if typed is None else round(typed / 100, 11)


def _acts(pressed: bool) -> bool:
    if pressed:
        note_press()
    return pressed and visitor().role == "admin"


def _for_role(options: dict[str, Any]) -> dict[str, Any]:
    is_admin = visitor().role == "admin"
    return options if is_admin else options | {"disabled": True, "help": "For admins only."}


@dataclass(frozen=True)
class _Question:
    page: str
    consequence: str
    label: str
    act: Callable[[Context], object]


def ask(consequence: str, label: str, act: Callable[[Context], object]) -> NoReturn:
    """`label` is on the button that says yes, and must not hold users' text."""
    st.session_state[_WAITING] = _Question(st.session_state["page"], consequence, label, act)
    st.session_state["questions asked"] = asked() + 1
    st.rerun()


def unless_new(
    ctx: Context, noun: str, name: str, taken: Iterable[str], save: Callable[[Context, str], object]
) -> None:
    """Saves at once under a new name. A taken one, in any letter case, is asked about."""
    if old := next((each for each in taken if each.casefold() == name.strip().casefold()), None):
        said = f'There is already {noun} "{old}". This takes its place.'
        ask(said, "Replace it", lambda ctx: save(ctx, old))
    save(ctx, name.strip())


def asked() -> int:
    """In a popover's key, it closes that when a question comes."""
    return int(st.session_state.get("questions asked", 0))


def show_waiting() -> None:
    question = st.session_state.get(_WAITING)
    if question and question.page == st.session_state["page"]:
        _show()
    else:
        _forget()


def _forget() -> None:
    st.session_state.pop(_WAITING, None)


@st.dialog("Are you sure?", on_dismiss=_forget)
def _show() -> None:
    if (question := st.session_state.get(_WAITING)) is None:
        st.rerun()
    markup.show("common.question", message=question.consequence)
    with st.container(horizontal=True, horizontal_alignment="right"):
        no = st.button("Cancel", key="say-no")
        yes = button(question.label, type="primary", key="say-yes")
    if yes or no:
        _forget()
        with messages.collected() as told:  # a dialog is drawn without the page's frame
            try:
                if yes:
                    question.act(current_context())
            except SlicewatchError as error:
                markup.say_next("error", error)
            finally:
                markup.warn_next(told)
        st.rerun()
