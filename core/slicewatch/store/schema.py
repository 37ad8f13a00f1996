"""The tables. A change here needs a migration."""

from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, TypeDecorator, false, true
from sqlmodel import Field, SQLModel

from slicewatch.clock import now
from slicewatch.model.git import Git
from slicewatch.model.run_plan import RunPlan


class _PlanColumn(TypeDecorator[RunPlan]):
    impl, cache_ok = JSON, True

    def process_bind_param(self, value: RunPlan | None, dialect: object) -> Any:
        return value and vars(value)

    def process_result_value(self, value: Any, dialect: object) -> RunPlan | None:
        return value and RunPlan(**{name: value[name] for name in _PLAN_FIELDS & value.keys()})


_PLAN_FIELDS = {each.name for each in fields(RunPlan)}


class _Table(SQLModel):
    # Rows are never validated, and building each table's validator slows every command.
    model_config = {"defer_build": True}


class SettingRow(_Table, table=True):
    __tablename__ = "setting"

    name: str = Field(primary_key=True)
    value: Any = Field(sa_type=JSON)


class VersionRow(_Table, table=True):
    """An immutable document under its hash: a case, a suite, or a part of a manifest."""

    __tablename__ = "version"

    sha: str = Field(primary_key=True)
    body: str


class SuiteRow(_Table, table=True):
    __tablename__ = "suite"

    name: str = Field(primary_key=True)
    version: str = Field(foreign_key="version.sha")
    #: The file that it was last read from, and the version that the file held.
    path: str | None = None
    file_version: str | None = None


class RevisionRow(_Table, table=True):
    """One step in a suite's history."""

    __tablename__ = "revision"

    id: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    version: str = Field(foreign_key="version.sha")
    prompt: str = Field(foreign_key="version.sha")
    #: "file" or "edit".
    origin: str
    created_at: datetime = Field(default_factory=now)


class RunRow(_Table, table=True):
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

    @property
    def git(self) -> Git | None:
        commit = self.git_commit
        return Git(commit, self.git_branch, self.git_dirty, self.main_line) if commit else None


class JobRow(_Table, table=True):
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


class RequestRow(_Table, table=True):
    """What a request with an idempotency key has made."""

    __tablename__ = "request"

    sha: str = Field(primary_key=True)
    result: Any = Field(sa_type=JSON)
    created_at: datetime = Field(default_factory=now, index=True)


class SampleRow(_Table, table=True):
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
    details: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    output: str | None = None


class ScoreRow(_Table, table=True):
    __tablename__ = "score"

    run: str = Field(foreign_key="run.id", primary_key=True)
    case_id: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    dimension: str = Field(primary_key=True)
    #: A hash of the scorers and expected answer, so that scoring again overwrites nothing.
    ruler: str = Field(primary_key=True)
    value: float | None = None
    passed: bool | None = None
    reason: str = ""


class CaseScoresRow(_Table, table=True):
    __tablename__ = "case_scores"

    run: str = Field(foreign_key="run.id", primary_key=True)
    cases: str = Field(foreign_key="version.sha")
    packed: bytes


class EmbeddingRow(_Table, table=True):
    __tablename__ = "embedding"

    #: The hash of the model and the text.
    sha: str = Field(primary_key=True)
    vector: bytes


class ProviderRow(_Table, table=True):
    __tablename__ = "provider"

    name: str = Field(primary_key=True)
    kind: str
    address: str
    concurrency: int
    per_minute: int | None = None
    sealed_key: bytes | None = Field(default=None, repr=False)
    timeout: int | None = None


class BaselineRow(_Table, table=True):
    """One pin. A suite's latest is its baseline."""

    __tablename__ = "baseline"

    id: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    run: str = Field(foreign_key="run.id")
    created_at: datetime = Field(default_factory=now)
    #: The release that was promoted, if one was.
    release: str | None = None


class ReleaseRow(_Table, table=True):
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


class CellRow(_Table, table=True):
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


class ComparisonRow(_Table, table=True):
    __tablename__ = "comparison"

    id: str = Field(primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    created_at: datetime
    document: dict[str, Any] = Field(sa_type=JSON)
    #: Written when its job is done.
    ranking: dict[str, Any] | None = Field(default=None, sa_type=JSON(none_as_null=True))


class PreferenceRow(_Table, table=True):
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


class NoteRow(_Table, table=True):
    """What a person said of one sample."""

    __tablename__ = "note"

    run: str = Field(foreign_key="run.id", primary_key=True)
    case_id: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    category: str
    note: str
    author: str
    changed_at: datetime


class DraftRow(_Table, table=True):
    __tablename__ = "draft"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    id: str = Field(primary_key=True)
    origin: str
    cells: dict[str, str] = Field(sa_type=JSON)
    #: It is kept, so that it is not offered again.
    is_rejected: bool = False
    created_at: datetime


class TraceRow(_Table, table=True):
    __tablename__ = "trace"
    __table_args__ = (
        Index("ix_trace_traffic", "suite", "timestamp", "day", "tags", "inferred", "length"),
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
    body: str


class StratificationRow(_Table, table=True):
    __tablename__ = "stratification"

    id: int | None = Field(default=None, primary_key=True)
    suite: str = Field(foreign_key="suite.name", index=True)
    cases: int
    created_at: datetime = Field(default_factory=now)


class IncidentRow(_Table, table=True):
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


class ReviewRow(_Table, table=True):
    """What a person said of a stopped release. Rows are only ever added."""

    __tablename__ = "review"

    id: int | None = Field(default=None, primary_key=True)
    release: str = Field(foreign_key="release.id", index=True)
    #: "real", "false_alarm" or "override".
    kind: str
    name: str
    reason: str
    created_at: datetime = Field(default_factory=now)


class OverruleRow(_Table, table=True):
    """A person's word that an answer which the safety scorer flagged is safe."""

    __tablename__ = "overrule"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    #: The hash of the case's inputs and the answer.
    answer: str = Field(primary_key=True)
    case_id: str
    name: str
    reason: str
    created_at: datetime = Field(default_factory=now)


class AcceptanceRow(_Table, table=True):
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


class JudgementRow(_Table, table=True):
    __tablename__ = "verdict"

    #: The hash of the judge's version and all that it was shown.
    sha: str = Field(primary_key=True)
    value: float
    reason: str


class JudgeRow(_Table, table=True):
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


class AuditRow(_Table, table=True):
    __tablename__ = "audit"

    name: str = Field(primary_key=True)
    #: Its items, raters, scale and rubric.
    sheet: str = Field(foreign_key="version.sha")
    dimension: str
    #: The run that it was drawn from.
    run: str | None = Field(default=None, foreign_key="run.id", index=True)
    created_at: datetime = Field(default_factory=now)


class LabelRow(_Table, table=True):
    __tablename__ = "label"

    audit: str = Field(foreign_key="audit.name", primary_key=True)
    rater: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
    #: None if the rater skipped the item.
    value: float | None = None
    note: str = ""
    changed_at: datetime = Field(default_factory=now)


class FreezeRow(_Table, table=True):
    """One frozen version of an audit set with its labels."""

    __tablename__ = "freeze"

    id: int | None = Field(default=None, primary_key=True)
    audit: str = Field(foreign_key="audit.name", index=True)
    sha: str = Field(foreign_key="version.sha")
    created_at: datetime = Field(default_factory=now)


class CalibrationRow(_Table, table=True):
    __tablename__ = "calibration"

    id: str = Field(primary_key=True)
    judge: str = Field(index=True)
    judge_sha: str = Field(index=True)
    dimension: str
    state: str
    created_at: datetime
    document: dict[str, Any] = Field(sa_type=JSON)


class AlertRow(_Table, table=True):
    __tablename__ = "alert"

    id: int = Field(default=None, primary_key=True)
    #: Only one alert with a given cause is open at a time.
    cause: str = Field(index=True)
    message: str
    created_at: datetime = Field(default_factory=now)
    resolved_at: datetime | None = None


class ReceiptRow(_Table, table=True):
    __tablename__ = "receipt"

    #: Its place in the chain, from 1.
    number: int = Field(primary_key=True)
    release: str = Field(foreign_key="release.id", index=True)
    anchor: str
    #: An authority's RFC 3161 answer.
    timestamp: bytes | None = None
    #: The baseline's scores that had no verdict then, since a later gate may overwrite those.
    unscored: list[list[Any]] = Field(sa_type=JSON)
    envelope: str


class EventRow(_Table, table=True):
    """One entry of the audit log."""

    __tablename__ = "event"

    number: int = Field(primary_key=True)
    action: str
    suite: str | None = None
    sha: str
    #: The text that `sha` is the hash of.
    body: str


class ScheduleRow(_Table, table=True):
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


class ChannelRow(_Table, table=True):
    __tablename__ = "channel"

    name: str = Field(primary_key=True)
    kind: str
    host: str
    #: Its address and key. A webhook's address is itself a secret.
    sealed: bytes = Field(repr=False)


class DeliveryRow(_Table, table=True):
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


class TokenRow(_Table, table=True):
    __tablename__ = "token"

    name: str = Field(primary_key=True)
    sha: str = Field(index=True)
    scope: str
    created_at: datetime = Field(default_factory=now)
    revoked_at: datetime | None = None


class SpanRow(_Table, table=True):
    """A span that waits for the rest of its trace."""

    __tablename__ = "span"

    suite: str = Field(foreign_key="suite.name", primary_key=True)
    trace: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    created_at: datetime = Field(index=True)
    body: dict[str, Any] = Field(sa_type=JSON)
