"""Settings, documents and suites."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, false
from sqlmodel import Field

from slicewatch.clock import now
from slicewatch.store.packing import PackedText
from slicewatch.store.schema import StoredRow


class SettingRow(StoredRow, table=True):
    __tablename__ = "setting"

    name: str = Field(primary_key=True)
    value: Any = Field(sa_type=JSON)


class VersionRow(StoredRow, table=True):
    """An immutable document under its hash: a case, a suite, or a part of a manifest."""

    __tablename__ = "version"
    __table_args__ = (Index("ix_version_redacted", "is_redacted"),)

    sha: str = Field(primary_key=True)
    body: str = Field(sa_type=PackedText)
    #: Something in it was erased, so the body no longer has this hash.
    is_redacted: bool = Field(default=False, sa_column_kwargs={"server_default": false()})


class AttachmentRow(StoredRow, table=True):
    __tablename__ = "attachment"

    sha: str = Field(primary_key=True)
    content: bytes = Field(repr=False)


class SuiteRow(StoredRow, table=True):
    __tablename__ = "suite"

    name: str = Field(primary_key=True)
    version: str = Field(foreign_key="version.sha")
    #: The file that it was last read from, and the version that the file held.
    path: str | None = None
    file_version: str | None = None


class RevisionRow(StoredRow, table=True):
    """One step in a suite's history."""

    __tablename__ = "revision"

    id: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    version: str = Field(foreign_key="version.sha")
    prompt: str = Field(foreign_key="version.sha")
    #: "file" or "edit".
    origin: str
    created_at: datetime = Field(default_factory=now)


class ProviderRow(StoredRow, table=True):
    __tablename__ = "provider"

    name: str = Field(primary_key=True)
    kind: str
    address: str
    concurrency: int
    per_minute: int | None = None
    sealed_key: bytes | None = Field(default=None, repr=False)
    timeout: int | None = None


class EventRow(StoredRow, table=True):
    """One entry of the audit log."""

    __tablename__ = "event"

    number: int = Field(primary_key=True)
    action: str
    suite: str | None = None
    sha: str
    #: The text that `sha` is the hash of.
    body: str
