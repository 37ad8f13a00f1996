"""Production's scores, users' feedback, and falls."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field

from slicewatch.clock import now
from slicewatch.store.packing import PackedJson
from slicewatch.store.schema import StoredRow


class WaitingRow(StoredRow, table=True):
    """A trace that is yet to be scored."""

    __tablename__ = "waiting"
    __table_args__ = (Index("ix_waiting_order", "suite", "timestamp", "number"),)

    number: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name")
    trace: str
    timestamp: datetime
    created_at: datetime = Field(default_factory=now)


class ObservationRow(StoredRow, table=True):
    __tablename__ = "observation"
    __table_args__ = (
        Index("ix_observation_trace", "suite", "trace", unique=True),
        Index("ix_observation_order", "suite", "timestamp", "number"),
    )

    number: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name")
    trace: str
    timestamp: datetime
    #: These two are JSON, as text that a query can match.
    slices: str
    scores: str
    made_by: list[str] = Field(sa_type=JSON)
    weight: float
    #: By dimension, of those that it failed or is unscored in.
    reasons: dict[str, str] = Field(sa_type=PackedJson)


class FeedbackRow(StoredRow, table=True):
    __tablename__ = "feedback"
    __table_args__ = (Index("ix_feedback_new", "suite", "is_new"),)

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    trace: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    #: A hash, or empty.
    author: str = Field(primary_key=True)
    value: float
    comment: str
    timestamp: datetime
    #: True until it is in its trace's observation.
    is_new: bool


class LiveDayRow(StoredRow, table=True):
    """Sums over a day's observations, so that a chart reads none of those."""

    __tablename__ = "live_day"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    day: int = Field(primary_key=True)
    dimension: str = Field(primary_key=True)
    slice: str = Field(primary_key=True)
    scored: int
    unscored: int
    #: The sums of the weights, their squares, and the weighted goodness and its squares.
    weight: float
    weight_squared: float
    total: float
    total_squared: float


class WatchRow(StoredRow, table=True):
    """Where the scoring and the watch of a suite's traffic stand."""

    __tablename__ = "watch"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    state: dict[str, Any] = Field(sa_type=PackedJson)


class FallRow(StoredRow, table=True):
    __tablename__ = "fall"

    id: str = Field(primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    slice: str
    dimension: str
    since: datetime
    before: float
    after: float
    came_in: str
    first: str
    state: str
    ended_at: datetime | None = None
    progress: dict[str, float] = Field(sa_type=JSON)
