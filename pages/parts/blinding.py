"""Scores of an item stay out of sight until every rater has labelled it."""

import streamlit as st

from pages.parts import markup
from slicewatch.model.phrases import count


def is_lifted(hidden: int) -> bool:
    said = f"Raters stay blind: {count(hidden, 'item')} that someone has yet to label"
    markup.notice("new", f"{said} {'is' if hidden == 1 else 'are'} not shown.")
    return st.toggle("I am not one of those raters: show them")
