"""Drafts of cases, which wait for a person."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete
from sqlmodel import col, select, update

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.model.actor import reads
from slicewatch.model.curation import Draft
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.curation import DraftRow


def add(store: Store, suite: str, drafts: Iterable[Draft]) -> None:
    shared = {"suite": suite, "is_rejected": False, "created_at": now()}
    with store.writing() as session:
        insert_new(session, DraftRow, [vars(each) | shared for each in drafts])


@reads
def of_suite(store: Store, suite: str, *, rejected_too: bool = False) -> list[Draft]:
    query = select(DraftRow).where(DraftRow.suite == suite)
    with store.reading() as session:
        rows = session.exec(query.order_by(col(DraftRow.created_at), col(DraftRow.id)))
        return [Draft(r.id, r.origin, r.cells) for r in rows if rejected_too or not r.is_rejected]


def close(store: Store, suite: str, ids: Collection[str], *, rejected: bool) -> None:
    change = update(DraftRow).values(is_rejected=True) if rejected else delete(DraftRow)
    with store.writing() as session:
        for some in batches(ids):
            session.exec(change.where(col(DraftRow.suite) == suite, col(DraftRow.id).in_(some)))
