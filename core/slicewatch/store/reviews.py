"""What people said of releases and of flagged answers."""

from collections.abc import Sequence

from sqlmodel import col, select

from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema import OverruleRow, ReleaseRow, ReviewRow


def add(store: Store, review: ReviewRow) -> None:
    with store.writing() as session:
        session.add(review)


def of_release(store: Store, release: str) -> list[ReviewRow]:
    """Oldest first."""
    query = select(ReviewRow).where(ReviewRow.release == release).order_by(col(ReviewRow.id))
    with store.reading() as session:
        return list(session.exec(query))


def of_suite(store: Store, suite: str) -> list[ReviewRow]:
    """Oldest first."""
    query = select(ReviewRow).join(ReleaseRow).where(ReleaseRow.suite == suite)
    with store.reading() as session:
        return list(session.exec(query.order_by(col(ReviewRow.id))))


def add_overrules(store: Store, rows: Sequence[OverruleRow]) -> None:
    with store.writing() as session:
        insert_new(session, OverruleRow, [row.model_dump() for row in rows])


def overrules(store: Store, suite: str) -> list[OverruleRow]:
    query = select(OverruleRow).where(OverruleRow.suite == suite)
    with store.reading() as session:
        return list(session.exec(query.order_by(col(OverruleRow.created_at))))
