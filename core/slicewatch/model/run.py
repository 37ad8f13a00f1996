"""What callers get back from a run."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic_core import to_jsonable_python

from slicewatch.model.breakdown import ClassScores, Confusion, FieldScore
from slicewatch.model.errors import InputError
from slicewatch.model.git import Git
from slicewatch.model.judge_notice import JudgeNotice
from slicewatch.model.manifest import Manifest
from slicewatch.model.measurements import in_and_out

if TYPE_CHECKING:
    from pandas import DataFrame

JSON_FORMAT = 1

Status = Literal["queued", "running", "finished", "cancelled", "interrupted", "stopped"]
ACTIVE = ("queued", "running")
RESUMABLE = ("cancelled", "interrupted", "stopped")
Kind = Literal["golden", "replay", "explain", "unedited", "rescore"]
RunStep = Literal["smoke", "sampling", "redrawing", "replaying", "scoring"]
Step = (
    RunStep
    | Literal["comparing", "judging", "calibrating", "importing", "embedding", "drafting"]
    | Literal["copying", "sweeping"]
)
OUTCOMES = ("passed", "failed", "error", "unscored")
WORST_FIRST = ("failed", "error", "unscored", "passed")
#: The outcome of a stored answer until the scoring step reaches it.
PENDING = "pending"
_MOST_MISSING = 0.05


@dataclass(frozen=True, kw_only=True)
class Progress:
    """While calibrating, `run` is the audit set and `target` the judge.

    While importing or embedding, `run` is empty and `target` is the file or the suite.
    """

    run: str
    target: str
    step: Step
    done: int
    total: int
    errors: int
    #: What this step is for and what it will cost, where there is something to say.
    note: str = ""
    #: Why calls are being tried again, while they are.
    trouble: str = ""
    #: The id by which the work can be cancelled and resumed.
    job: str = ""

    @classmethod
    def of_task(cls, step: Step, subject: str, done: int, total: int) -> "Progress":
        return cls(run="", target=subject, step=step, done=done, total=total, errors=0)


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True, kw_only=True)
class RunCell:
    slice: str
    dimension: str
    cases: int
    value: float | None
    #: Where every score is 0 or 1: the chance that 1, 2, … repeats of a case all pass.
    pass_k: tuple[float, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    """One target over a suite. `passed`, `failed`, `errors` and `unscored` add up to `samples`."""

    run: str
    suite: str
    target: str
    provider: str
    model: str
    status: Status
    stop_reason: str | None
    created_at: datetime
    manifest: Manifest
    #: True if it ran only some of the suite's cases. Such a run is neither pinned nor gated.
    partial: bool
    #: True if it tried a prompt that is not the suite's. Such a run is not pinned.
    variant: bool
    planned: int
    #: The samples that every case has at least, once the run has finished.
    repeats: int = 0
    samples: int
    passed: int
    failed: int
    errors: int
    unscored: int
    commonest_error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    #: Samples that were taken over from an earlier gate. Their cost was paid then.
    reused: int = 0
    #: The models that the provider says have answered.
    served_models: tuple[str, ...] = ()
    cells: tuple[RunCell, ...] = ()
    judges: tuple[JudgeNotice, ...] = ()
    #: A run of any other kind serves one release or trial, and is neither listed, pinned nor gated.
    kind: Kind = "golden"
    #: None if its suite was in no repository.
    git: Git | None = None
    #: Under a label scorer.
    macro_f1: float | None = None
    classes: tuple[ClassScores, ...] = ()
    confusion: tuple[Confusion, ...] = ()
    #: Under a fields scorer.
    fields: tuple[FieldScore, ...] = ()

    @property
    def label(self) -> str:
        purpose = self.kind if self.kind != "golden" else "variant" if self.variant else ""
        return f"{self.target} ({purpose})" if purpose else self.target

    @property
    def standing(self) -> str:
        """The status, unless "finished" would hide that too much of it has no score."""
        missing = self.errors + self.unscored
        if self.status != "finished" or missing <= _MOST_MISSING * self.samples:
            return self.status
        return "failed" if self.errors == self.samples else "incomplete"

    def value(self, dimension: str, slice: str = "all") -> float | None:
        matching = (
            cell for cell in self.cells if (cell.slice, cell.dimension) == (slice, dimension)
        )
        return next((cell.value for cell in matching), None)

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **to_jsonable_python(asdict(self))}

    def to_pandas(self) -> "DataFrame":
        """A row a sample, with its case's variables, its tags and a column for each score."""
        if (read := vars(self).get("_read")) is None:
            raise InputError("This copy of the run has no store. Get it with Workspace.get_run.")
        return _notebook().frame_of_samples(*read())

    def _reading(self, read: Callable[[], tuple[Any, ...]]) -> "Run":
        """No field, so that it is in no document, comparison or pickle."""
        vars(self)["_read"] = read
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_read"}

    def _repr_html_(self) -> str:
        return str(_notebook().html_of_run(self))

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(f"{self.run}: {self.suite} on {self.target}, {self.status}")


def _notebook() -> Any:
    from slicewatch.reports import notebook

    return notebook


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One answer to one case. `repeat` counts from 0."""

    case: str
    repeat: int
    outcome: str
    prompt: str | list[dict[str, Any]]
    output: str | None
    error: str | None
    latency_ms: float | None
    scores: dict[str, float | None]
    passes: dict[str, bool | None]
    reasons: dict[str, str]
    truncated: bool
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    context: tuple[str, ...]
    details: dict[str, Any]
    #: Its transcript, from the prompt to `output`.
    messages: list[dict[str, Any]] = field(default_factory=list)

    @property
    def tokens(self) -> int | None:
        return in_and_out(self.input_tokens, self.output_tokens)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"context": list(self.context)}
