"""Draws the macros in templates/.

Users' text reaches a page only through these, which escape it, or through plain-text widgets.
Streamlit's Markdown would fetch the images that it names.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

from pages.parts import address
from pages.parts.connection import visitor
from pages.parts.glossary import TERMS, glossed
from pages.parts.pictures import with_pictures
from slicewatch.curation.text import inputs_of, of_failures, of_kinds, of_pattern
from slicewatch.model import figures, phrases
from slicewatch.model.errors import Finding, SlicewatchError
from slicewatch.model.judge import corrected_scores
from slicewatch.model.live import shown
from slicewatch.model.messages import explained
from slicewatch.model.run import place
from slicewatch.releases import stops
from slicewatch.releases.text import (
    explain_gap,
    interval_words,
    power_words,
    review_word,
    usage_words,
)
from slicewatch.reports.html import environment
from slicewatch.reports.transcripts import word_diff

STATIC = Path(__file__).with_name("static")

_TEMPLATES = environment(Path(__file__).with_name("templates"))
_TEMPLATES.filters["thousands"] = "{:,}".format
_TEMPLATES.globals["corrected_scores"] = corrected_scores
_TEMPLATES.filters["files"] = with_pictures
_TEMPLATES.filters["glossed"] = glossed
_TEMPLATES.filters["share"] = lambda share: "–" if share is None else f"{share:.1%}"
_TEMPLATES.globals.update(
    {
        helper.__name__: helper
        for helper in (
            *(address.link, shown, place, word_diff, phrases.dollars, phrases.when),
            *(figures.percent, figures.pass_k_words, stops.explain, explain_gap),
            *(interval_words, power_words, review_word, usage_words),
            *(of_failures, of_pattern, of_kinds, inputs_of),
        )
    },
    longest_text=8_000,
    TERMS=TERMS,
)


def show(macro: str, **values: Any) -> None:
    """`macro` is "file.macro". For HTML without links."""
    st.html(f'<div class="sw">{render(macro, values)}</div>')


def show_linked(macro: str, key: str = "", **values: Any) -> str | None:
    """For HTML with links to other views. Returns the value of a button that was just pressed.

    Its buttons change something, so only an admin has them.
    """
    may_press = visitor().role == "admin"
    panel = st.components.v2.component(
        "panel", html='<div class="sw">\n</div>', js=static_text("panel.js"), isolate_styles=False
    )
    result = panel(
        data={"html": render(macro, values), "mayPress": may_press},
        key=f"{macro}-{key}".replace("_", "-"),
        on_followed_change=lambda: None,
        on_pressed_change=lambda: None,
    )
    if result.followed:
        address.follow(result.followed)
    return str(result.pressed) if result.pressed and may_press else None


def notice(word: str, message: object) -> None:
    """`word` is a status such as "error" or "passed", which gives the mark and colour."""
    said = explained(message, "page") if isinstance(message, SlicewatchError) else str(message)
    show("common.notice", word=word, message=said)


def note(message: str) -> None:
    show("common.note", message=message)


def empty(title: str, message: str, page: str = "", invitation: str = "") -> None:
    """Stands where there is nothing yet. `invitation` is the text of a link to `page`."""
    show_linked("common.empty", title=title, message=message, page=page, invitation=invitation)


def plain(text: str) -> str:
    """Users' text as a widget's label, with all that Markdown would act on escaped."""
    return re.sub(r"([!-$&-+\-./:-@\[-`{-~])", r"\\\1", phrases.one_line(text, 100))


def say_next(word: str, message: object) -> None:
    """A notice for the next view, since a change is followed by drawing the page again."""
    st.session_state["notice"] = word, message


def rerun_saying(word: str, message: object) -> NoReturn:
    say_next(word, message)
    st.rerun()


def warn_next(findings: Iterable[Finding]) -> None:
    st.session_state["findings"] = [*st.session_state.get("findings", ()), *findings]


def show_waiting_notice() -> None:
    with st.container():  # always there, so that the widgets below keep their place
        if waiting := st.session_state.pop("notice", None):
            notice(*waiting)


@cache
def static_text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def render(macro: str, values: dict[str, Any]) -> str:
    file, name = macro.split(".")
    return str(getattr(_TEMPLATES.get_template(f"{file}.html").module, name)(**values))
