"""Buttons that change something. Services refuse whoever may not, and these say so first."""

from typing import Any

import streamlit as st

from pages.parts.connection import note_press, visitor


def button(label: str, **options: Any) -> bool:
    return _acts(st.button(label, **_for_role(options)))


def submit(label: str, **options: Any) -> bool:
    return _acts(st.form_submit_button(label, **_for_role(options)))


def _acts(pressed: bool) -> bool:
    if pressed:
        note_press()
    return pressed and visitor().role == "admin"


def _for_role(options: dict[str, Any]) -> dict[str, Any]:
    is_admin = visitor().role == "admin"
    return options if is_admin else options | {"disabled": True, "help": "For admins only."}
