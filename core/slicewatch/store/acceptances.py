"""Accepted edits to suites."""

from sqlmodel import and_, col, or_, select

from slicewatch.store import audit_log
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import AcceptanceRow
from slicewatch.store.schema.runs import RunRow


def add(store: Store, row: AcceptanceRow, summary: str) -> None:
    with store.writing() as session:
        session.add(row)
        audit_log.append(session, "accept", row.suite, row.baseline_run or "", summary, row.name)


def since(store: Store, baseline: RunRow) -> list[AcceptanceRow]:
    """Oldest first."""
    run = col(AcceptanceRow.baseline_run)
    saved_since = and_(run.is_(None), AcceptanceRow.created_at >= baseline.created_at)
    query = select(AcceptanceRow).where(
        AcceptanceRow.suite == baseline.suite, or_(run == baseline.id, saved_since)
    )
    with store.reading() as session:
        return list(session.exec(query.order_by(col(AcceptanceRow.id))))
