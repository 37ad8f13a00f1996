"""Runs, their samples and scores, and the jobs that make them."""

from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, TypeDecorator, false, true
from sqlmodel import Field

from slicewatch.clock import now, today
from slicewatch.model.run import Git, RunPlan
from slicewatch.store.packing import PackedJson, PackedText
from slicewatch.store.schema import StoredRow


class _PlanColumn(TypeDecorator[RunPlan]):
    impl, cache_ok = JSON, True

    def process_bind_param(self, value: RunPlan | None, dialect: object) -> Any:
        return value and vars(value)

    def process_result_value(self, value: Any, dialect: object) -> RunPlan | None:
        return value and RunPlan(**{name: value[name] for name in _PLAN_FIELDS & value.keys()})


_PLAN_FIELDS = {each.name for each in fields(RunPlan)}


class RunRow(StoredRow, table=True):
    __tablename__ = "run"

    id: str = Field(primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    suite_version: str = Field(foreign_key="version.sha")
    folder: str
    target: str
    provider: str
    model: str
    manifest: dict[str, str] = Field(sa_type=JSON)
    plan: RunPlan = Field(sa_type=_PlanColumn)
    planned: int
    status: str
    stop_reason: str | None = None
    #: Counts and cells, written whenever the run ends, so that lists need not read samples.
    summary: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    created_at: datetime = Field(default_factory=now, index=True)
    changed_at: datetime = Field(default_factory=now)
    #: "golden", or the kind of a run that serves a release and is listed with none.
    kind: str = Field(default="golden", sa_column_kwargs={"server_default": "golden"})
    git_commit: str | None = None
    git_branch: str | None = None
    git_dirty: bool = Field(default=False, sa_column_kwargs={"server_default": false()})
    #: Also true of a run that was made in no repository.
    main_line: bool = Field(default=True, sa_column_kwargs={"server_default": true()})
    #: When its answers were dropped.
    pruned_at: datetime | None = None

    @property
    def is_of_another_line(self) -> bool:
        """A branch's, from CI. It says nothing of the suite as it is stored."""
        return bool(self.plan.published) and not self.main_line

    @property
    def git(self) -> Git | None:
        commit = self.git_commit
        return Git(commit, self.git_branch, self.git_dirty, self.main_line) if commit else None


class JobRow(StoredRow, table=True):
    __tablename__ = "job"

    id: str = Field(primary_key=True)
    kind: str
    subject: str = Field(index=True)
    spec: dict[str, Any] = Field(sa_type=JSON)
    status: str = Field(index=True)
    started_by: str
    cancel_requested: bool = False
    #: Its progress, and how it ended.
    state: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    created_at: datetime = Field(default_factory=now)
    changed_at: datetime = Field(default_factory=now)


class RequestRow(StoredRow, table=True):
    """What a request with an idempotency key has made."""

    __tablename__ = "request"

    sha: str = Field(primary_key=True)
    result: Any = Field(sa_type=JSON)
    created_at: datetime = Field(default_factory=now, index=True)


class SampleRow(StoredRow, table=True):
    __tablename__ = "sample"
    __table_args__ = (Index("ix_sample_outcome", "run", "outcome"),)

    run: str = Field(foreign_key="run.id", primary_key=True)
    case_id: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    outcome: str
    #: Under the run's own grader. Kept here too, so that trends need no join.
    task_score: float | None = None
    latency_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    truncated: bool = False
    created_at: datetime = Field(default_factory=now)
    # Long columns come last, so that SQLite can read the others without paging these in.
    error: str | None = None
    details: dict[str, Any] = Field(default_factory=dict, sa_type=PackedJson)
    output: str | None = Field(default=None, sa_type=PackedText)


class ScoreRow(StoredRow, table=True):
    __tablename__ = "score"
    # Its key is most of a row, and would be stored twice.
    __table_args__ = ({"sqlite_with_rowid": False},)

    run: str = Field(foreign_key="run.id", primary_key=True)
    case_id: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    dimension: str = Field(primary_key=True)
    #: A hash of the scorers and expected answer, so that scoring again overwrites nothing.
    ruler: str = Field(primary_key=True)
    value: float | None = None
    passed: bool | None = None
    reason: str = Field(default="", sa_type=PackedText)


class CaseScoresRow(StoredRow, table=True):
    __tablename__ = "case_scores"

    run: str = Field(foreign_key="run.id", primary_key=True)
    cases: str = Field(foreign_key="version.sha")
    packed: bytes


class EmbeddingRow(StoredRow, table=True):
    __tablename__ = "embedding"

    #: The hash of the model and the text.
    sha: str = Field(primary_key=True)
    vector: bytes
    #: The ordinal day on which it was made, for pruning.
    day: int = Field(default_factory=today, sa_column_kwargs={"server_default": "0"})


class JudgementRow(StoredRow, table=True):
    __tablename__ = "verdict"

    #: The hash of the judge's version and all that it was shown.
    sha: str = Field(primary_key=True)
    value: float
    reason: str = Field(sa_type=PackedText)
    day: int = Field(default_factory=today, sa_column_kwargs={"server_default": "0"})
