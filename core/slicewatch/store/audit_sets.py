"""Audit sets, their labels, and their frozen versions."""

import json
from collections.abc import Callable, Sequence

from sqlmodel import col, delete, select, update

from slicewatch.model.actor import reads
from slicewatch.model.errors import NotFound
from slicewatch.model.hashing import Version
from slicewatch.model.phrases import suggest
from slicewatch.store import versions
from slicewatch.store.database import Store
from slicewatch.store.schema.judges import AuditRow, FreezeRow, LabelRow


def put(store: Store, row: AuditRow, sheet: Version, labels: Sequence[LabelRow]) -> None:
    """Takes the place of an audit set of that name, and of its labels."""
    with store.writing() as session:
        versions.add(session, [sheet])
        session.merge(row)
        session.exec(delete(LabelRow).where(col(LabelRow.audit) == row.name))
        session.add_all(labels)


def every(store: Store) -> list[AuditRow]:
    """Newest first."""
    return store.rows(select(AuditRow).order_by(col(AuditRow.created_at).desc()))


def get(store: Store, name: str) -> AuditRow:
    known = {row.name: row for row in every(store)}
    if name not in known:
        raise NotFound(f'There is no audit set "{name}". {suggest(name, known, "Audit sets")}')
    return known[name]


def change_sheet(
    store: Store, name: str, change: Callable[[], Version], labels: Sequence[LabelRow] = ()
) -> None:
    """`change` runs under the write lock, so that two raters who join at once both count."""
    with store.writing("rater") as session:
        sheet = change()
        versions.add(session, [sheet])
        session.exec(update(AuditRow).where(col(AuditRow.name) == name).values(sheet=sheet.sha))
        gone = col(LabelRow.rater).not_in(json.loads(sheet.body)["raters"])
        session.exec(delete(LabelRow).where(col(LabelRow.audit) == name, gone))
        for label in labels:
            session.merge(label)


def save_labels(
    store: Store, labels: Sequence[LabelRow], taken_back: Sequence[tuple[str, str, str]]
) -> None:
    with store.writing("rater") as session:
        for audit, rater, item in taken_back:
            session.exec(delete(LabelRow).filter_by(audit=audit, rater=rater, item=item))
        for label in labels:
            session.merge(label)


def labels(store: Store, name: str) -> list[LabelRow]:
    return store.rows(select(LabelRow).where(LabelRow.audit == name))


def freeze(store: Store, name: str, frozen: Version, *parts: Version) -> None:
    with store.writing() as session:
        if [row.sha for row in freezes(store, name)][-1:] != [frozen.sha]:
            versions.add(session, [frozen, *parts])
            session.add(FreezeRow(audit=name, sha=frozen.sha))


@reads
def freezes(store: Store, name: str) -> list[FreezeRow]:
    """Oldest first."""
    query = select(FreezeRow).where(FreezeRow.audit == name).order_by(col(FreezeRow.id))
    return store.rows(query)
