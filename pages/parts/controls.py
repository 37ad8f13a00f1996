"""Buttons that change something. The store refuses whoever may not, and these say so first."""

from typing import Any

import streamlit as st

from slicewatch.model import actor


def button(label: str, **options: Any) -> bool:
    return st.button(label, **_for_role(options)) and _is_admin()


def submit(label: str, **options: Any) -> bool:
    return st.form_submit_button(label, **_for_role(options)) and _is_admin()


def _is_admin() -> bool:
    return actor.current().role == "admin"


def _for_role(options: dict[str, Any]) -> dict[str, Any]:
    return options if _is_admin() else options | {"disabled": True, "help": "For admins only."}
