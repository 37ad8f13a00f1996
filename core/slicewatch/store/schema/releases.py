"""Baselines, releases, and what people and receipts say of them."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field

from slicewatch.clock import now
from slicewatch.store.schema import StoredRow


class BaselineRow(StoredRow, table=True):
    """One pin. A suite's latest is its baseline."""

    __tablename__ = "baseline"

    id: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    run: str = Field(foreign_key="run.id")
    created_at: datetime = Field(default_factory=now)
    #: The release that was promoted, if one was.
    release: str | None = None
    #: The side branch that it was made on, which alone sees it. None on the main line.
    branch: str | None = None


class ReleaseRow(StoredRow, table=True):
    __tablename__ = "release"

    id: str = Field(primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    baseline_run: str = Field(foreign_key="run.id")
    candidate_run: str = Field(foreign_key="run.id", index=True)
    verdict: str
    headline: str
    created_at: datetime = Field(default_factory=now, index=True)
    layer: str = Field(default="full", sa_column_kwargs={"server_default": "full"})
    document: dict[str, Any] = Field(sa_type=JSON)


class CellRow(StoredRow, table=True):
    """A release's cell in brief, so that a chart over time need not read whole releases."""

    __tablename__ = "cell"

    release: str = Field(foreign_key="release.id", primary_key=True)
    #: "quality" holds a candidate against the baseline, and "production" replay against offline.
    kind: str = Field(primary_key=True)
    dimension: str = Field(primary_key=True)
    slice: str = Field(primary_key=True)
    status: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    reference: float | None = None
    #: The value may lie between these.
    floor: float | None = None
    ceiling: float | None = None


class ReviewRow(StoredRow, table=True):
    """What a person said of a stopped release. Rows are only ever added."""

    __tablename__ = "review"

    id: int | None = Field(default=None, primary_key=True)
    release: str = Field(foreign_key="release.id", index=True)
    #: "real", "false_alarm" or "override".
    kind: str
    name: str
    reason: str
    created_at: datetime = Field(default_factory=now)


class OverruleRow(StoredRow, table=True):
    """A person's word that an answer which the safety scorer flagged is safe."""

    __tablename__ = "overrule"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    #: The hash of the case's inputs and the answer.
    answer: str = Field(primary_key=True)
    case_id: str
    name: str
    reason: str
    created_at: datetime = Field(default_factory=now)


class AcceptanceRow(StoredRow, table=True):
    """Edits to a suite that a person has accepted. Rows are only ever added."""

    __tablename__ = "acceptance"

    id: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    #: None for saved thresholds, which count against any baseline that is older.
    baseline_run: str | None = Field(default=None, foreign_key="run.id")
    name: str
    reason: str
    created_at: datetime = Field(default_factory=now)
    edits: list[dict[str, Any]] = Field(sa_type=JSON)


class ReceiptRow(StoredRow, table=True):
    __tablename__ = "receipt"

    #: Its place in the chain, from 1.
    number: int = Field(primary_key=True)
    #: No foreign key, since the chain keeps the receipts of a deleted suite.
    release: str = Field(index=True)
    anchor: str
    #: An authority's RFC 3161 answer.
    timestamp: bytes | None = None
    #: The baseline's scores that had no verdict then, since a later gate may overwrite those.
    unscored: list[list[Any]] = Field(sa_type=JSON)
    envelope: str
    #: Envelopes that say that it has no override and no successor, each given out while it is true.
    #: They are signed with the receipt, since whoever exports may have another key.
    absences: dict[str, str] | None = Field(default=None, sa_type=JSON)
