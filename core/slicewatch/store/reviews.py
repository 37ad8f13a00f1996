"""What people said of releases, of flagged answers and of a suite's edits."""

from collections.abc import Collection, Sequence

from sqlmodel import and_, col, or_, select

from slicewatch._util.bulk import batches
from slicewatch.model.actor import reads
from slicewatch.store import audit_log
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import AcceptanceRow, OverruleRow, ReviewRow
from slicewatch.store.schema.runs import RunRow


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


def of_releases(store: Store, releases: Collection[str]) -> list[ReviewRow]:
    """Oldest first."""
    queries = (select(ReviewRow).where(col(ReviewRow.release).in_(e)) for e in batches(releases))
    return sorted(
        (row for each in queries for row in store.rows(each)), key=lambda row: row.id or 0
    )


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
    return store.rows(query.order_by(col(OverruleRow.created_at)))


def add_acceptance(store: Store, row: AcceptanceRow, summary: str) -> None:
    with store.writing() as session:
        session.add(row)
        audit_log.append(session, "accept", row.suite, row.baseline_run or "", summary, row.name)


def acceptances_since(store: Store, baseline: RunRow) -> list[AcceptanceRow]:
    """Oldest first."""
    run = col(AcceptanceRow.baseline_run)
    saved_since = and_(run.is_(None), AcceptanceRow.created_at >= baseline.created_at)
    query = select(AcceptanceRow).where(
        AcceptanceRow.suite == baseline.suite, or_(run == baseline.id, saved_since)
    )
    return store.rows(query.order_by(col(AcceptanceRow.id)))
