"""The keyboard labelling desk. It is sent nothing of the judge, the target or the other raters."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import streamlit as st

from pages.parts import frame, markup
from pages.parts.connection import current_context
from slicewatch import judges
from slicewatch.judges.audit_set import Item, RaterLabel, Sheet
from slicewatch.model.errors import SlicewatchError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import clip, count
from slicewatch.reports.transcripts import steps_of

_ITEMS_BEHIND = 30
_LONGEST_TEXT = 50_000
#: Enough to go on for a long while without the server.
_CHARACTERS_AT_ONCE = 1_000_000
#: Each open desk numbers its labels. This is the last of each that has been stored. It is kept for
#: the process, so that a slow draw can't put an old label over its correction.
_stored: dict[tuple[str, str], int] = {}
_storing = threading.Lock()


def is_lifted(hidden: int) -> bool:
    said = f"Raters stay blind: {count(hidden, 'item')} that someone has yet to label"
    markup.notice("new", f"{said} {'is' if hidden == 1 else 'are'} not shown.")
    return st.toggle("I am not one of those raters: show them")


@st.fragment
def show_labeller(name: str, rater: str, start_at: str) -> None:
    """`start_at` is an item's id, or empty to go on where the rater stopped."""
    key = "labeller-" + f"{name}/{rater}/{start_at}".encode().hex()
    sent = st.session_state.get(key, {}).get("outbox") or {}

    def save_now() -> None:
        """As a callback, it runs even if the rater's next click has already left the page."""
        with suppress(SlicewatchError):  # the draw tries again, and says why
            _save(name, rater, st.session_state[key]["outbox"])

    with st.container(), frame.explained():
        _save(name, rater, sent)
    saved = _stored.get((rater, sent.get("client", "")), 0)
    with frame.explained():
        audit = judges.audit_set.load(current_context(), name)
        items, own, scale = audit.sheet.items, audit.labels[rater], audit.sheet.scale
        linked = (n for n, item in enumerate(items) if item.id == start_at)
        start = next(linked, audit.first_open(rater))
        is_of_pairs = audit.sheet.is_of_pairs
        wanted = sent.get("wanted") if sent else start
        data = {
            # Labels that wait in the browser belong to these very items.
            "desk": digest([name, rater, [(each.id, each.output) for each in items[:20]]])[:16],
            "view": key,
            "ids": [item.id for item in items],
            "start": start,
            "rubric": audit.sheet.rubric,
            "keys": list(range(int(scale.low), int(scale.high) + 1)),
            "items": [] if wanted is None else list(_around(audit.sheet, rater, wanted)),
            "labels": {
                item: [_as_seen(audit.sheet, rater, item, label.value), label.note]
                for item, label in own.items()
            },
            "captions": ["Left", "Tie", "Right"] if is_of_pairs else [],
            "saved": [sent.get("client"), saved],
        }
        desk = st.components.v2.component(
            "labeller",
            html=markup.static_text("labeller.html"),
            js=markup.static_text("labeller.js"),
            isolate_styles=False,
        )
        desk(data=data, key=key, on_outbox_change=save_now)


def _save(name: str, rater: str, sent: Mapping[str, Any]) -> None:
    desk = rater, sent.get("client", "")
    with _storing:
        if new := [
            each for each in sent.get("labels", ()) if each["number"] > _stored.get(desk, 0)
        ]:
            sheet = judges.api.sheet(current_context(), name)
            labels = [
                (
                    each["item"],
                    RaterLabel(_as_seen(sheet, rater, each["item"], each["value"]), each["note"]),
                )
                for each in new
            ]
            judges.audit_set.give_labels(current_context(), name, rater, labels)
            _stored[desk] = new[-1]["number"]


def _is_swapped(sheet: Sheet, rater: str, item: str) -> bool:
    """Each rater has each pair in an order of their own, which stays."""
    return sheet.is_of_pairs and digest([rater, item]) < "8"


def _as_seen(sheet: Sheet, rater: str, item: str, value: float | None) -> float | None:
    """From a and b to left and right, or back."""
    is_swapped = value is not None and _is_swapped(sheet, rater, item)
    return sheet.scale.low + sheet.scale.high - (value or 0) if is_swapped else value


def _around(sheet: Sheet, rater: str, position: int) -> Iterator[dict[str, Any]]:
    """From there on, and round to the start, until there is enough."""
    items = sheet.items
    behind = range(position - 1, position - _ITEMS_BEHIND, -1)
    order = (n % len(items) for n in (position, *behind, *range(position, position + len(items))))
    room = _CHARACTERS_AT_ONCE
    for at in dict.fromkeys(order):
        yield (shown := _shown(at, items[at], _answers(sheet, rater, items[at])))
        if (room := room - len(shown["transcript"]) - sum(len(t) for _, t in shown["fields"])) < 0:
            return


def _answers(sheet: Sheet, rater: str, item: Item) -> dict[str, str]:
    if not sheet.is_of_pairs:
        return {"Answer": item.output}
    left, right = (
        (item.other, item.output)
        if _is_swapped(sheet, rater, item.id)
        else (item.output, item.other)
    )
    return {"Left": left, "Right": right}


def _shown(position: int, item: Item, answers: Mapping[str, str]) -> dict[str, Any]:
    fields = {
        "Input": item.input,
        "Context": "\n\n".join(item.context),
        "Expected": item.expected,
        "This case's rubric": item.rubric,
        **{name: text or "(empty)" for name, text in answers.items()},
    }
    shown = [[name, clip(text, _LONGEST_TEXT)] for name, text in fields.items() if text]
    steps = steps_of(item.messages)
    view = markup.render("transcript.view", {"steps": steps}) if steps else ""
    return {"position": position, "fields": shown, "transcript": view}
