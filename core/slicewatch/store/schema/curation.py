"""Comparisons, notes on samples, and drafts of cases."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field

from slicewatch.store.schema import StoredRow


class ComparisonRow(StoredRow, table=True):
    __tablename__ = "comparison"

    id: str = Field(primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    created_at: datetime
    document: dict[str, Any] = Field(sa_type=JSON)
    #: Written when its job is done.
    ranking: dict[str, Any] | None = Field(default=None, sa_type=JSON(none_as_null=True))


class PreferenceRow(StoredRow, table=True):
    """A judge's word on two entries' answers to one case."""

    __tablename__ = "preference"

    comparison: str = Field(foreign_key="comparison.id", primary_key=True)
    case_id: str = Field(primary_key=True)
    #: The entries' positions.
    a: int = Field(primary_key=True)
    b: int = Field(primary_key=True)
    #: The winner in each order, such as "a b". Empty if there is no verdict.
    orders: str
    longer_by: int
    is_trivial: bool
    reason: str


class NoteRow(StoredRow, table=True):
    """What a person said of one sample."""

    __tablename__ = "note"

    run: str = Field(foreign_key="run.id", primary_key=True)
    case_id: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    category: str
    note: str
    author: str
    changed_at: datetime


class DraftRow(StoredRow, table=True):
    __tablename__ = "draft"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    id: str = Field(primary_key=True)
    origin: str
    cells: dict[str, str] = Field(sa_type=JSON)
    #: It is kept, so that it is not offered again.
    is_rejected: bool = False
    created_at: datetime
