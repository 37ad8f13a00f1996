"""What people said of releases and of flagged answers."""

from collections.abc import Sequence

from sqlmodel import col, select

from slicewatch.model.actor import reads
from slicewatch.store import audit_log
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import OverruleRow, ReleaseRow, ReviewRow


def add(store: Store, suite: str, review: ReviewRow) -> None:
    is_override = review.kind == "override"
    said = "Ships all the same" if is_override else f"Marked as {review.kind.replace('_', ' ')}"
    with store.writing() as session:
        session.add(review)
        audit_log.append(
            session,
            "override" if is_override else "review",
            suite,
            review.release,
            ": ".join(filter(None, (said, review.reason))),
            review.name,
        )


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
        for row in rows:
            if session.get(OverruleRow, (row.suite, row.answer)) is None:
                session.add(row)
                said = f"A flagged answer counts as safe: {row.reason}"
                audit_log.append(session, "overrule", row.suite, row.case_id, said, row.name)


@reads
def overrules(store: Store, suite: str) -> list[OverruleRow]:
    query = select(OverruleRow).where(OverruleRow.suite == suite)
    with store.reading() as session:
        return list(session.exec(query.order_by(col(OverruleRow.created_at))))
