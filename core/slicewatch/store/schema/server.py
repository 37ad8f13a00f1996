"""Alerts, schedules and tokens."""

from datetime import datetime

from sqlalchemy import JSON
from sqlmodel import Field

from slicewatch.clock import now
from slicewatch.store.schema import StoredRow


class AlertRow(StoredRow, table=True):
    __tablename__ = "alert"

    id: int = Field(default=None, primary_key=True)
    #: Only one alert with a given cause is open at a time.
    cause: str = Field(index=True)
    message: str
    created_at: datetime = Field(default_factory=now)
    resolved_at: datetime | None = None


class ScheduleRow(StoredRow, table=True):
    __tablename__ = "schedule"

    name: str = Field(primary_key=True)
    kind: str
    #: A judge or a suite.
    subject: str
    cron: str
    options: dict[str, str] = Field(sa_type=JSON)
    enabled: bool = True
    next_at: datetime
    last_at: datetime | None = None
    last_status: str | None = None
    last_outcome: str | None = None


class ChannelRow(StoredRow, table=True):
    __tablename__ = "channel"

    name: str = Field(primary_key=True)
    kind: str
    host: str
    #: Its address and key. A webhook's address is itself a secret.
    sealed: bytes = Field(repr=False)


class DeliveryRow(StoredRow, table=True):
    __tablename__ = "delivery"

    id: int | None = Field(default=None, primary_key=True)
    alert: int = Field(foreign_key="alert.id")
    channel: str = Field(foreign_key="channel.name")
    #: "trigger" or "resolve".
    event: str
    attempts: int = 0
    #: None once it was refused for good, until the channel is saved again.
    next_try: datetime | None = Field(default_factory=now)
    delivered_at: datetime | None = None
    error: str | None = None


class TokenRow(StoredRow, table=True):
    __tablename__ = "token"

    name: str = Field(primary_key=True)
    sha: str = Field(index=True)
    scope: str
    created_at: datetime = Field(default_factory=now)
    revoked_at: datetime | None = None
