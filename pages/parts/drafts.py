"""A form that is being filled in. What was typed stays until it is saved or discarded."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import streamlit as st

from pages.parts import markup
from slicewatch.model.errors import EditConflict, InputError
from slicewatch.model.hashing import digest

Edited = TypeVar("Edited")
Place = tuple[str, ...]


@dataclass
class FormDraft(Generic[Edited]):
    place: Place
    #: What the form was opened on. Someone else's edit must not reset what has been typed.
    opened_on: Edited
    #: What saving may replace.
    replaces: Edited
    key: str
    values: dict[str, Any] = field(default_factory=dict)
    is_touched: bool = False
    is_on_screen: bool = True

    def widget(self, name: str) -> dict[str, Any]:
        """The arguments that make a widget one of the draft's."""
        return {"key": f"{name}-{self.key}", "persist_state": "session", "on_change": self.touch}

    def touch(self) -> None:
        self.is_touched = True

    def drop(self) -> None:
        _drafts().pop(self.place, None)
        _generations()[self.place] += 1

    def offer_discarding(self) -> None:
        if self.is_touched:
            with st.container(horizontal=True, vertical_alignment="center", key="unsaved"):
                markup.note("Not saved yet. It is kept while this tab is open.")
                if st.button("Discard unsaved changes", type="tertiary"):
                    self.drop()
                    st.rerun()

    @contextmanager
    def saving(self, stored: Edited) -> Iterator[None]:
        try:
            yield
        except EditConflict as conflict:
            self.replaces = stored
            raise InputError(
                f"{conflict} Save again to replace their edit with yours, or discard yours."
            ) from None
        self.drop()


def draft_of(stored: Edited, *place: str) -> FormDraft[Edited]:
    # The same after a restart of the server, so that the browser's fields keep their text.
    key = digest([place, ascii(stored), _generations()[place]])[:8]
    draft = _drafts().setdefault(place, FormDraft(place, stored, stored, key))
    draft.is_on_screen = True
    return draft


def drop_those_left() -> None:
    """After each whole page. An untouched form opens on what is stored the next time."""
    for draft in list(_drafts().values()):
        if not (draft.is_on_screen or draft.is_touched):
            draft.drop()
        draft.is_on_screen = False


def _drafts() -> dict[Place, FormDraft[Any]]:
    drafts: dict[Place, FormDraft[Any]] = st.session_state.setdefault("drafts", {})
    return drafts


def _generations() -> Counter[Place]:
    generations: Counter[Place] = st.session_state.setdefault("draft generations", Counter())
    return generations
