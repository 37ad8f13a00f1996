"""The keyboard labelling desk. It is sent nothing of the judge, the target or the other raters."""

from typing import Any

import streamlit as st

from pages.parts import frame, markup
from pages.parts.connection import current_context
from slicewatch import services
from slicewatch.model.audit_set import Item, Label
from slicewatch.model.phrases import clip
from slicewatch.services.context import Context

_ITEMS_BEHIND, _ITEMS_AHEAD = 10, 40
_LONGEST_TEXT = 50_000


@st.fragment
def show_labeller(ctx: Context, name: str, rater: str, start_at: str) -> None:
    """`start_at` is an item's id, or empty to go on where the rater stopped."""
    key = "labeller-" + f"{name}/{rater}/{start_at}".encode().hex()
    outbox = st.session_state.get(key, {}).get("outbox") or {}
    # Each open desk numbers its labels. This is the last of each that has been stored.
    saved: dict[str, int] = st.session_state.setdefault("labels saved", {})

    def save() -> None:
        """As a callback, it runs even if the rater's next click has already left the page."""
        sent = st.session_state[key]["outbox"]
        if new := [
            each for each in sent["labels"] if each["number"] > saved.get(sent["client"], 0)
        ]:
            with frame.said_next():
                labels = [(each["item"], Label(each["value"], each["note"])) for each in new]
                services.audit_sets.give_labels(current_context(), name, rater, labels)
                saved[sent["client"]] = new[-1]["number"]

    markup.show_waiting_notice()
    audit = services.audit_sets.load(ctx, name)
    items, own, scale = audit.sheet.items, audit.labels[rater], audit.sheet.scale
    start = next(
        (n for n, item in enumerate(items) if item.id == start_at), audit.first_open(rater)
    )
    near = {
        n
        for at in (start, outbox.get("position", start))
        for n in range(at - _ITEMS_BEHIND, at + _ITEMS_AHEAD)
    }
    desk = st.components.v2.component(
        "labeller",
        html=markup.static_text("labeller.html"),
        js=markup.static_text("labeller.js"),
        isolate_styles=False,
    )
    data = {
        "total": len(items),
        "start": start,
        "rubric": audit.sheet.rubric,
        "keys": list(range(int(scale.low), int(scale.high) + 1)),
        "items": [_shown(n, item) for n, item in enumerate(items) if n in near],
        "labels": [
            [n, own[item.id].value, own[item.id].note]
            for n, item in enumerate(items)
            if item.id in own
        ],
        "saved": saved,
    }
    desk(data=data, key=key, on_outbox_change=save)


def _shown(position: int, item: Item) -> dict[str, Any]:
    fields = {
        "Input": item.input,
        "Context": "\n\n".join(item.context),
        "Expected": item.expected,
        "This case's rubric": item.rubric,
        "Answer": item.output or "(empty)",
    }
    shown = [[name, clip(text, _LONGEST_TEXT)] for name, text in fields.items() if text]
    return {"position": position, "id": item.id, "fields": shown}
