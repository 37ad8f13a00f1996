"""Spans that have arrived, and wait for the rest of their trace."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import func
from sqlmodel import col, delete, select

from slicewatch._util.bulk import batches
from slicewatch.store.bulk import Values, insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.traces import SpanRow


def add(store: Store, rows: Sequence[Values]) -> None:
    with store.writing() as session:
        insert_new(session, SpanRow, rows)


def of_traces(store: Store, suite: str, traces: Collection[str]) -> list[dict[str, Any]]:
    with store.reading() as session:
        return [
            dict(body)
            for ids in batches(traces)
            for body in session.exec(select(SpanRow.body).where(*_named(suite, ids)))
        ]


def idle_since(store: Store, moment: datetime) -> dict[str, list[str]]:
    """Each suite's traces that have had no span since then."""
    query = select(SpanRow.suite, SpanRow.trace).group_by(SpanRow.suite, SpanRow.trace)
    found: dict[str, list[str]] = {}
    with store.reading() as session:
        for suite, trace in session.exec(query.having(func.max(SpanRow.created_at) < moment)):
            found.setdefault(suite, []).append(trace)
    return found


def remove(store: Store, suite: str, traces: Collection[str]) -> None:
    with store.writing() as session:
        for ids in batches(traces):
            session.exec(delete(SpanRow).where(*_named(suite, ids)))


def _named(suite: str, traces: Collection[str]) -> tuple[Any, ...]:
    return col(SpanRow.suite) == suite, col(SpanRow.trace).in_(traces)
