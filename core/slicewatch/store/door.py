"""The one check at the store's door: what was forgotten does not come in again, by any way.

Whatever is written passes `guard` or `versions.add`, and loses it there. Those who hold cases or
traces ask first, so that none is sent to a model either.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from sqlalchemy import Insert, Update, event
from sqlmodel import Session

from slicewatch._util.texts import texts_within
from slicewatch.model.case import Case
from slicewatch.model.definition import Definition
from slicewatch.model.erasure import FORGOTTEN, FORGOTTEN_BY
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import listing
from slicewatch.model.trace import Trace
from slicewatch.store.bulk import row_at
from slicewatch.store.erasure.finder import TextFinder
from slicewatch.store.erasure.marks import Marks
from slicewatch.store.schema.suites import SettingRow

if TYPE_CHECKING:
    from slicewatch.store.database import Store

SETTING = "forgotten"
#: By table, the columns that take text from outside. All else is made from these.
OPEN_TO_TEXT = {
    "trace": "body tags",
    "span": "body",
    "feedback": "comment",
    "observation": "reasons",
    "sample": "output error details",
    "score": "reason",
    "verdict": "reason",
    "preference": "reason",
    "calibration": "document",
    "draft": "cells origin",
    "job": "spec",
    "note": "category note",
    "label": "note",
    "incident": "title postmortem expected",
    "review": "reason",
    "overrule": "reason",
    "acceptance": "reason edits",
}


class Door:
    def __init__(self, marks: Marks) -> None:
        self._marks = marks

    def __bool__(self) -> bool:
        return bool(self._marks.texts or self._marks.cases)

    def holds(self, value: Any) -> bool:
        return any(finder.is_in(value) for finder in self._finders(value))

    def taken_from(self, value: Any, key: str = "reason") -> Any:
        for finder in self._finders(value):
            value = finder.taken_from(value, key)
        return value

    def barred(self, cases: Iterable[Case]) -> list[str]:
        """Their ids."""
        documents = [case.document() for case in cases] if self else []
        finders = self._finders(documents)
        return [
            each["id"]
            for each in documents
            if self._knows(each) or any(finder.is_in(each) for finder in finders)
        ]

    def refuse(self, cases: Iterable[Case]) -> None:
        if ids := self.barred(cases):
            raise InputError(
                "What was forgotten is not stored or sent again: "
                f"{listing(self.taken_from(ids), 5)}. "
                "Reload, and go on without it."
            )

    def refuse_settings(self, definition: Definition, origin: str) -> None:
        if self and self.taken_from(written := definition.document(), "") != written:
            raise InputError(
                f"{origin}: its prompt or settings hold a forgotten text. Take it out."
            )

    def bars_trace(self, trace: Trace) -> bool:
        return bool(self) and self.bars({"id": trace.id} | trace.texts)

    def bars(self, document: Mapping[str, Any]) -> bool:
        """Of a case, a trace or an audit set's item."""
        return self._knows(document) or self.holds(document)

    def documents(self, documents: Mapping[str, Any]) -> dict[str, Any]:
        """What is left of each of these that loses something, by its hash."""
        finders, left = self._finders(list(documents.values())), {}
        for sha, whole in documents.items():
            own = whole if isinstance(whole, dict) else {}
            holds = any(finder.is_in(whole) for finder in finders)
            if isinstance(own.get("id"), str) and "variables" in own:
                if holds or self._knows(own):
                    left[sha] = {"id": self.taken_from(own["id"], ""), FORGOTTEN_BY: "an admin"}
            elif "raters" in own and any(map(self.bars, own.get("items", ()))):
                items = [each for each in own["items"] if not self.bars(each)]
                left[sha] = own | {"items": items, "redacted": FORGOTTEN}
            elif holds and (rest := self.taken_from(whole, "")) != whole:
                left[sha] = rest
        return left

    def _knows(self, case: Mapping[str, Any]) -> bool:
        marks = self._marks
        return (
            bool(marks.cases)
            and marks.of_case(case["id"], case.get("variables", {})) in marks.cases
        )

    def _finders(self, value: Any) -> list[TextFinder]:
        return list(map(TextFinder, self._marks.texts_among(texts_within(value))))


def of(store: "Store | None") -> Door:
    if store is None:
        return Door(Marks())
    with store.reading() as session:
        return Door(marks_in(session))


def marks_in(session: Session) -> Marks:
    session.flush()
    row = row_at(session.connection(), SettingRow, SETTING)
    return Marks(**row.value) if row else Marks()


def keep_marks(session: Session, marks: Marks) -> None:
    session.merge(SettingRow(name=SETTING, value=asdict(marks)))


def guard(session: Session) -> None:
    """For one transaction, which has the write lock, so no erasure can come between."""
    door = session.info["door"] = Door(marks_in(session))

    def check(_: Any, statement: Any, many: Any, one: Any, _options: Any) -> tuple[Any, Any, Any]:
        is_a_write = isinstance(statement, Insert | Update)
        names = OPEN_TO_TEXT.get(statement.table.name, "").split() if is_a_write else []
        rows = many or [one]
        if not door.holds([row.get(name) for row in rows for name in names]):
            return statement, many, one
        rows = [row | {n: door.taken_from(row[n]) for n in names if n in row} for row in rows]
        return (statement, rows, {}) if many else (statement, [], rows[0])

    if door:
        event.listen(session.connection(), "before_execute", check, retval=True)
