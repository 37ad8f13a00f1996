"""Draws the macros in templates/.

Users' text reaches a page only through these, which escape it, or through plain-text widgets.
Streamlit's Markdown would fetch the images that it names.
"""

from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pages.parts import address
from slicewatch import phrases
from slicewatch.gate import wording
from slicewatch.suites.prompt import as_text

STATIC = Path(__file__).with_name("static")
_TONES = {"✓": "good", "▲": "good", "✗": "bad", "?": "open", "!": "open", "…": "busy"}

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
)
_TEMPLATES.filters["thousands"] = "{:,}".format
_TEMPLATES.globals.update(
    {
        helper.__name__: helper
        for helper in (
            *(address.link, as_text),
            *(phrases.count, phrases.dollars, phrases.one_line, phrases.when),
            *(wording.explain, wording.figure, wording.p_figure),
            *(wording.signed, wording.status_word),
        )
    },
    MARKS=wording.MARKS,
    tone=lambda word: _TONES.get(wording.MARKS[word], "quiet"),
    longest_text=8_000,
)


def show(macro: str, **values: Any) -> None:
    """`macro` is "file.macro". For HTML without links."""
    st.html(f'<div class="sw">{_render(macro, values)}</div>')


def show_linked(macro: str, key: str = "", **values: Any) -> None:
    """For HTML whose links lead to other views of the dashboard."""
    panel = st.components.v2.component(
        "panel", html='<div class="sw">\n</div>', js=static_text("panel.js"), isolate_styles=False
    )
    result = panel(
        data={"html": _render(macro, values)},
        key=f"{macro}-{key}".replace("_", "-"),
        on_followed_change=lambda: None,
    )
    if result.followed:
        address.follow(result.followed)


def notice(word: str, message: object) -> None:
    """`word` is a status such as "error" or "passed", which gives the mark and colour."""
    show("common.notice", word=word, message=str(message))


def note(message: str) -> None:
    show("common.note", message=message)


@cache
def static_text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _render(macro: str, values: dict[str, Any]) -> str:
    file, name = macro.split(".")
    return str(getattr(_TEMPLATES.get_template(f"{file}.html").module, name)(**values))
