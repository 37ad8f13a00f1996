"""The keyboard desk that Labelling and Review share. static/desk.js is its other half."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import streamlit as st

from pages.parts import frame, markup
from slicewatch.model.errors import SlicewatchError

#: A mark's value where nothing is chosen, and where a rater has passed.
OPEN, SKIP = "", "skip"
_ITEMS_BEHIND = 5
#: Enough to go on for a long while without the server.
_CHARACTERS_AT_ONCE = 1_000_000
#: Each open desk numbers its marks. This is the last of each that has been stored. It is kept for
#: the process, so that a slow draw can't put an old mark over its correction.
_stored: dict[tuple[str, str], int] = {}
_storing = threading.Lock()


class Choice(NamedTuple):
    key: str
    value: str
    title: str = ""


class Mark(NamedTuple):
    value: str
    note: str


@dataclass(frozen=True, kw_only=True)
class Desk:
    #: Marks that wait in the browser belong to the desk of this name.
    name: str
    #: The parameter of the URL that names the item on screen.
    parameter: str
    ids: Sequence[str]
    #: Where it opens if the URL does not say. None is past the last item.
    start: str | None
    choices: Sequence[Choice]
    about: str
    #: A choice then moves on to the next item, and there are no choices but these.
    is_labelling: bool
    may_mark: bool = True
    most_at_once: int
    view_of: Callable[[str], str]
    read: Callable[[], Mapping[str, Mark]]
    save: Callable[[dict[str, Mark]], None]

    def show(self) -> str | None:
        """Returns the item on screen, as far as the server has heard. Call it in a fragment."""
        key = f"desk-{self.name}"
        sent = st.session_state.get(key, {}).get("outbox") or {}

        def save_now() -> None:
            """As a callback, it runs even if the next click has already left the page."""
            with suppress(SlicewatchError):  # the draw tries again, and says why
                self._store(st.session_state[key]["outbox"])

        with st.container(), frame.explained():
            self._store(sent)
        saved = _stored.get((self.name, sent.get("client", "")), 0)
        asked = st.query_params.get(self.parameter)
        at = sent.get("at") if sent else asked if asked in self.ids else self.start
        data = {
            "desk": self.name,
            "time": time.time(),
            "frame": markup.static_text("desk.html"),
            **{name: getattr(self, name) for name in ("parameter", "ids", "start", "about")},
            "choices": [each._asdict() for each in self.choices],
            "isLabelling": self.is_labelling,
            "mayMark": self.may_mark,
            "items": list(self._around(sent.get("wanted") if sent else at)),
            "marks": dict(self.read()),
            "saved": [sent.get("client"), saved],
        }
        st.components.v2.component(
            "desk",
            html='<div class="desk-place">\n</div>',
            js=markup.static_text("desk.js"),
            isolate_styles=False,
        )(data=data, key=key, on_outbox_change=save_now)
        return at if at in self.ids else None

    def _store(self, sent: Mapping[str, Any]) -> None:
        client = self.name, sent.get("client", "")
        with _storing:
            marks: Iterable[Any] = sent.get("marks", ())
            if new := [each for each in marks if each["number"] > _stored.get(client, 0)]:
                self.save({each["item"]: Mark(each["value"], each["note"]) for each in new})
                _stored[client] = new[-1]["number"]

    def _around(self, item: str | None) -> Iterator[tuple[str, str]]:
        """From there on, and round to the start, until there is enough."""
        if item not in self.ids:
            return
        at, room = self.ids.index(item), _CHARACTERS_AT_ONCE
        steps = (0, *range(-1, -_ITEMS_BEHIND, -1), *range(1, self.most_at_once))
        for each in dict.fromkeys(self.ids[(at + step) % len(self.ids)] for step in steps):
            yield each, (view := self.view_of(each))
            if (room := room - len(view)) < 0:
                return
