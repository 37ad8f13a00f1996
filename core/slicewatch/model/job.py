"""A job is any long work. Its spec holds all that it takes to start it, or to go on with it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal

from slicewatch.model.budget import Spent
from slicewatch.model.errors import Action, Finding
from slicewatch.model.gate_settings import Layer
from slicewatch.model.run import Progress

JobStatus = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
ReserveSource = Literal["traces", "drafts"]


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    kind: ClassVar[str]
    max_cost: float | None = None
    max_calls: int | None = None


@dataclass(frozen=True, kw_only=True)
class RunJob(JobSpec):
    kind = "run"
    run: str


@dataclass(frozen=True, kw_only=True)
class PinJob(RunJob):
    kind = "pin"
    repeats: int
    #: True if it is drawn deeper still, should its answers be noisy.
    by_noise: bool = False
    #: Whether it tops up the last pin. By default it does if the suite was edited.
    reuse: bool | None = None
    #: The release that is promoted, if one is.
    release: str | None = None


@dataclass(frozen=True, kw_only=True)
class GateJob(RunJob):
    kind = "gate"
    baseline: str
    #: True if the baseline is a target, which is drawn beside the candidate.
    live_baseline: bool
    layer: Layer
    reuse: bool | None = None
    max_traces: int | None = None
    #: The suite and the baseline as they were typed, for the command that ends a hold.
    named: tuple[str, str | None] | None = None
    #: An earlier run of the same system, whose answers are scored anew and not asked for again.
    answers_of: str | None = None
    #: What is taken into the reserve, beside the suite's own.
    taken: ReserveSource | None = None


@dataclass(frozen=True, kw_only=True)
class ExplainJob(JobSpec):
    kind = "explain"
    release: str
    repeats: int | None


@dataclass(frozen=True, kw_only=True)
class CalibrateJob(JobSpec):
    kind = "calibrate"
    judges: list[str]
    audit_set: str
    #: The suite that defines the judges, where that is not plain.
    suite: str | None
    bars: dict[str, float]
    may_retire: bool
    #: The scale of scores that came with the audit set, if the user has named it.
    judge_scale: str | None = None


@dataclass(frozen=True, kw_only=True)
class TuneJob(JobSpec):
    kind = "tune"
    #: NAME@NUMBER
    judge: str
    audit_set: str


@dataclass(frozen=True, kw_only=True)
class ImproveJob(JobSpec):
    kind = "improve"
    suite_version: str
    folder: str
    target: str
    #: The one that writes prompts.
    model: str
    #: For all its legs together.
    calls: int
    #: Those of the search, and then the two sides of its gate.
    runs: list[str] = field(default_factory=list)
    sides: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ImportJob(JobSpec):
    kind = "import"
    suite: str
    #: Each file's name as the user knows it, and its path.
    files: list[list[str]]
    settings: dict[str, Any]
    #: The prompt, size and days of the suite to start from the traces, if one is to be.
    new_suite: dict[str, Any] | None = None
    #: True if that suite did not exist, so that it goes again if the job fails.
    makes_suite: bool = False


@dataclass(frozen=True, kw_only=True)
class InferJob(JobSpec):
    kind = "infer"
    suite: str
    days: int
    near: float


@dataclass(frozen=True, kw_only=True)
class CompareJob(JobSpec):
    kind = "compare"

    comparison: str


@dataclass(frozen=True, kw_only=True)
class RescoreJob(JobSpec):
    kind = "rescore"
    trial: str


@dataclass(frozen=True, kw_only=True)
class GenerateJob(JobSpec):
    kind = "generate"
    suite: str
    model: str
    count: int
    slice: str | None = None
    #: The ids of cases to write more of, and what they have in common.
    like: list[str] = field(default_factory=list)
    about: str = ""
    #: Texts by their files' names.
    documents: dict[str, str] = field(default_factory=dict)
    #: How many of `count` were asked for before it was stopped.
    asked: int = 0


SPECS: dict[str, type[JobSpec]] = {
    each.kind: each
    for each in (
        *(RunJob, PinJob, GateJob, ExplainJob, CalibrateJob, ImportJob, InferJob),
        *(CompareJob, RescoreJob, GenerateJob, TuneJob, ImproveJob),
    )
}


@dataclass(frozen=True, kw_only=True)
class Job:
    #: That of a run, if the job began that run.
    job: str
    spec: JobSpec
    status: JobStatus
    #: The run, release, suite or audit set that it works on.
    subject: str
    started_by: str
    created_at: datetime
    changed_at: datetime
    progress: Progress | None = None
    error: str | None = None
    action: Action | None = None
    findings: list[Finding] = field(default_factory=list)
    #: The id of the release that it made, or its result in a few lines.
    release: str | None = None
    said: list[str] = field(default_factory=list)
    #: For a page, of a kind that keeps its result nowhere else.
    result: dict[str, Any] = field(default_factory=dict)
    #: It is done, but had to leave something out.
    is_flawed: bool = False
    #: In all its legs, however often it was resumed.
    spent: Spent = field(default_factory=Spent)

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def is_resumable(self) -> bool:
        return self.status in ("failed", "cancelled", "interrupted")

    @property
    def run(self) -> str | None:
        return self.spec.run if isinstance(self.spec, RunJob) else None
