"""A rater's desk. It is sent nothing of the judge, the target or the other raters."""

import streamlit as st

from pages.parts import frame, markup
from pages.parts.connection import current_context
from pages.parts.desk import OPEN, SKIP, Choice, Desk, Mark
from slicewatch import judges
from slicewatch.judges.audit_set import Item, RaterLabel, Sheet
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import count

_SIDES = ("Left", "Tie", "Right")


def is_lifted(hidden: int) -> bool:
    said = f"Raters stay blind: {count(hidden, 'item')} that someone has yet to label"
    markup.notice("new", f"{said} {'is' if hidden == 1 else 'are'} not shown.")
    return st.toggle("I am not one of those raters: show them")


@st.fragment
def show_labeller(name: str, rater: str) -> None:
    with frame.explained():
        _desk(name, rater).show()


def _desk(name: str, rater: str) -> Desk:
    ctx = current_context()
    audit = judges.audit_set.load(ctx, name)
    sheet, items = audit.sheet, {item.id: item for item in audit.sheet.items}

    def read() -> dict[str, Mark]:
        own = judges.audit_set.load(ctx, name).labels.get(rater, {})
        return {
            item: Mark(SKIP if v is None else f"{_as_seen(sheet, rater, item, v):g}", label.note)
            for item, label in own.items()
            for v in [label.value]
        }

    def label_of(item: str, mark: Mark) -> RaterLabel | None:
        if mark.value in (OPEN, SKIP):
            return RaterLabel(None, mark.note) if mark.value else None
        return RaterLabel(_as_seen(sheet, rater, item, float(mark.value)), mark.note)

    keys = map(str, range(int(sheet.scale.low), int(sheet.scale.high) + 1))
    return Desk(
        name=digest([name, rater, [(each.id, each.output) for each in sheet.items[:20]]])[:16],
        parameter="item",
        ids=list(items),
        start=next((each for each in items if each not in audit.labels.get(rater, ())), None),
        choices=[Choice(k, k, _SIDES[n] if sheet.is_of_pairs else "") for n, k in enumerate(keys)],
        about=sheet.rubric,
        is_labelling=True,
        most_at_once=len(items),
        view_of=lambda item: _view_of(sheet, rater, items[item]),
        read=read,
        save=lambda marks: judges.audit_set.give_labels(
            ctx, name, rater, [(item, label_of(item, mark)) for item, mark in marks.items()]
        ),
    )


def _is_swapped(sheet: Sheet, rater: str, item: str) -> bool:
    """Each rater has each pair in an order of their own, which stays."""
    return sheet.is_of_pairs and digest([rater, item]) < "8"


def _as_seen(sheet: Sheet, rater: str, item: str, value: float) -> float:
    """From a and b to left and right, or back."""
    return sheet.scale.low + sheet.scale.high - value if _is_swapped(sheet, rater, item) else value


def _view_of(sheet: Sheet, rater: str, item: Item) -> str:
    pair = [item.output, item.other][:: -1 if _is_swapped(sheet, rater, item.id) else 1]
    return markup.render("labelling.item", {"item": item, "pair": pair * sheet.is_of_pairs})
