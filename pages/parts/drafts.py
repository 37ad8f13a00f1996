"""A form that is being filled in. It lasts until the user saves it or goes elsewhere."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import streamlit as st

from slicewatch.model.errors import EditConflict, InputError

Edited = TypeVar("Edited")


@dataclass
class Draft(Generic[Edited]):
    place: str
    #: What the form was opened on. Someone else's edit must not reset what has been typed.
    opened_on: Edited
    #: What saving may replace.
    replaces: Edited
    key: str = field(default_factory=lambda: secrets.token_hex(4))
    values: dict[str, Any] = field(default_factory=dict)

    @contextmanager
    def saving(self, stored: Edited) -> Iterator[None]:
        try:
            yield
        except EditConflict as conflict:
            self.replaces = stored
            raise InputError(
                f"{conflict} Save again to replace their edit with yours, or reload to see theirs."
            ) from None


def draft_of(stored: Edited) -> Draft[Edited]:
    draft: Draft[Edited] = st.session_state.setdefault("draft", Draft(_place(), stored, stored))
    return draft


def drop(*, only_if_left: bool = False) -> None:
    draft = st.session_state.get("draft")
    if draft and not (only_if_left and draft.place == _place()):
        del st.session_state["draft"]


def _place() -> str:
    names = ("suite", "case", "view")
    return repr([st.session_state["page"], *map(st.query_params.get, names)])
