"""Judges, audit sets and calibrations."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field

from slicewatch.clock import now
from slicewatch.store.schema import StoredRow


class JudgeRow(StoredRow, table=True):
    """One version of a judge. A name's latest is its current one."""

    __tablename__ = "judge"

    id: int | None = Field(default=None, primary_key=True)
    name: str = Field(index=True)
    sha: str
    spec: dict[str, Any] = Field(sa_type=JSON)
    #: Where its Python function is, if it has one.
    folder: str
    #: "suite" or "edit". Only an edited judge can be named by every suite.
    origin: str
    created_at: datetime = Field(default_factory=now)


class AuditRow(StoredRow, table=True):
    __tablename__ = "audit"

    name: str = Field(primary_key=True)
    #: Its items, raters, scale and rubric.
    sheet: str = Field(foreign_key="version.sha")
    dimension: str
    #: The run that it was drawn from.
    run: str | None = Field(default=None, foreign_key="run.id", index=True)
    created_at: datetime = Field(default_factory=now)


class LabelRow(StoredRow, table=True):
    __tablename__ = "label"

    audit: str = Field(foreign_key="audit.name", primary_key=True)
    rater: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
    #: None if the rater skipped the item.
    value: float | None = None
    note: str = ""
    changed_at: datetime = Field(default_factory=now)


class FreezeRow(StoredRow, table=True):
    """One frozen version of an audit set with its labels."""

    __tablename__ = "freeze"

    id: int | None = Field(default=None, primary_key=True)
    audit: str = Field(foreign_key="audit.name", index=True)
    sha: str = Field(foreign_key="version.sha")
    created_at: datetime = Field(default_factory=now)


class CalibrationRow(StoredRow, table=True):
    __tablename__ = "calibration"

    id: str = Field(primary_key=True)
    judge: str = Field(index=True)
    judge_sha: str = Field(index=True)
    dimension: str
    state: str
    created_at: datetime
    document: dict[str, Any] = Field(sa_type=JSON)
