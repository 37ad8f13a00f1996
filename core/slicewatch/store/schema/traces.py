"""Production's traces and incidents."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field

from slicewatch.clock import now
from slicewatch.store.packing import PackedText
from slicewatch.store.schema import StoredRow


class TraceRow(StoredRow, table=True):
    __tablename__ = "trace"
    __table_args__ = (
        Index("ix_trace_traffic", "suite", "timestamp", "day", "tags", "inferred", "length"),
        Index("ix_trace_days", "suite", "day", "tags", "inferred", "length", "timestamp"),
    )

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    id: str = Field(primary_key=True)
    timestamp: datetime
    #: The timestamp's ordinal day in UTC.
    day: int
    tags: str
    inferred: str
    length: str
    candidate_slice: str | None = None
    body: str = Field(sa_type=PackedText)


class SpanRow(StoredRow, table=True):
    """A span that waits for the rest of its trace."""

    __tablename__ = "span"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    trace: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    created_at: datetime = Field(index=True)
    body: dict[str, Any] = Field(sa_type=JSON)


class StratificationRow(StoredRow, table=True):
    __tablename__ = "stratification"

    id: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    cases: int
    created_at: datetime = Field(default_factory=now)


class IncidentRow(StoredRow, table=True):
    __tablename__ = "incident"

    id: str = Field(primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    title: str
    slice: str
    postmortem: str
    trace: str | None = None
    #: What the answer should have been.
    expected: str = ""
    case_id: str | None = None
    created_at: datetime = Field(default_factory=now)
