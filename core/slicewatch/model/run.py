"""A run: its samples, how deep it is drawn, where it was made, and what callers get back."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic_core import to_jsonable_python

from slicewatch.model.errors import InputError
from slicewatch.model.hashing import Manifest
from slicewatch.model.judge import JudgeNotice

if TYPE_CHECKING:
    from pandas import DataFrame

#: The repeats of a pinned baseline and of a full redraw.
FULL_DEPTH = 20
#: Under `repeats: auto`: a gate's looks, and a pin's repeats where answers are steady, or noisy.
AUTO_DEPTHS = (1, 2, 4, 8, 16)
STEADY_PIN, NOISY_PIN = 8, 16
#: The repeats of a recorded target: as many as its file holds.
UNLIMITED = 1_000_000
SampleKey = tuple[str, int]
#: Stands for an answer that names none. A class is trimmed, so none is spelled so.
NO_CLASS = " "
#: As a branch to filter by, these mean the main line and every branch.
MAIN_LINE, EVERY_BRANCH = ":main", ":all"
JSON_FORMAT = 1

RunStatus = Literal["queued", "running", "finished", "cancelled", "interrupted", "stopped"]
ACTIVE = ("queued", "running")
RESUMABLE = ("cancelled", "interrupted", "stopped")
#: Stands for the file of a suite that was published, and for the folder of its runs.
IN_GIT = "<git>"
#: How the name of a baseline file that came from the team's server begins.
FROM_A_SERVER = "server-baseline-"
RunKind = Literal["golden", "replay", "explain", "unedited", "rescore", "reserve", "search"]
#: Whose answers to the reserve a run holds: a gate's candidate's; a pin's; those of a baseline that
#: the gate asked itself; and the same before that baseline has shown that it is as it was pinned.
ReserveRole = Literal["candidate", "pinned", "baseline", "probed"]
RunStep = Literal["smoke", "sampling", "redrawing", "settling", "replaying", "scoring"]
Step = (
    RunStep
    | Literal["comparing", "judging", "calibrating", "importing", "embedding", "drafting"]
    | Literal["copying", "sweeping", "searching"]
)
OUTCOMES = ("passed", "failed", "error", "unscored")
WORST_FIRST = ("failed", "error", "unscored", "passed")
#: The outcome of a stored answer until the scoring step reaches it.
PENDING = "pending"
_MOST_MISSING = 0.05


@dataclass(frozen=True)
class Depth:
    """A run only ever gains samples, so its depth at one moment names the samples it had then."""

    repeats: int
    deeper: Mapping[str, int] = field(default_factory=dict)

    def of(self, case: str) -> int:
        return max(self.repeats, self.deeper[case]) if case in self.deeper else self.repeats


class Measured(NamedTuple):
    """A sample without its texts."""

    case_id: str
    repeat: int
    outcome: str
    latency_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None

    @property
    def tokens(self) -> int | None:
        return in_and_out(self.input_tokens, self.output_tokens)


class MeanUsage(NamedTuple):
    """The mean of one sample. What nobody reported is None."""

    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None


class Mark(NamedTuple):
    """A score without its reason."""

    case_id: str
    repeat: int
    dimension: str
    ruler: str
    value: float | None
    passed: bool | None


def in_and_out(input_tokens: int | None, output_tokens: int | None) -> int | None:
    if input_tokens is None and output_tokens is None:
        return None
    return (input_tokens or 0) + (output_tokens or 0)


@dataclass(frozen=True, kw_only=True)
class ClassScores:
    """As in scikit-learn, a class that was never answered has a precision of 0."""

    label: str
    precision: float
    recall: float
    f1: float
    #: Its cases that have a scored answer.
    support: int


@dataclass(frozen=True, kw_only=True)
class Confusion:
    expected: str
    #: None for an answer that is no class.
    answered: str | None
    #: A case whose repeats differ is shared among its answers.
    cases: float


@dataclass(frozen=True, kw_only=True)
class FieldScore:
    dimension: str
    #: A nested one has a dotted name.
    field: str
    cases: int
    value: float


@dataclass(frozen=True)
class Git:
    commit: str
    #: None for a detached head that no CI service names.
    branch: str | None
    #: True if a tracked file differs from the commit.
    dirty: bool
    #: On the repository's default branch, or on a commit that it holds.
    main_line: bool = True

    @property
    def label(self) -> str:
        return place(self.branch, self.commit) + ", with uncommitted changes" * self.dirty


def side_branch_of(git: Git | None) -> str | None:
    """None on the main line, and outside a repository. A detached head goes by its commit."""
    return git.branch or git.commit if git and not git.main_line else None


@dataclass(frozen=True)
class GitFilter:
    branch: str = EVERY_BRANCH
    #: Its first characters are enough.
    commit: str = ""


ANYWHERE, ON_THE_MAIN_LINE = GitFilter(), GitFilter(MAIN_LINE)


def place(branch: str | None, commit: str | None) -> str:
    return " @ ".join(filter(None, [branch, (commit or "")[:8]]))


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
    status: RunStatus
    stop_reason: str | None
    created_at: datetime
    manifest: Manifest
    #: True if it ran only some of the suite's cases. Such a run is neither pinned nor gated.
    partial: bool
    #: True if it tried a prompt that is not the suite's. It is pinned only once that is saved.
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
    kind: RunKind = "golden"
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
    def answering_model(self) -> str:
        """As it was asked for, with any other name that its provider gave."""
        others = ", ".join(each for each in self.served_models if each != self.model)
        return f"{self.model} ({others})" if others else self.model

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


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    #: The target's spec and the bound scorers, as bundles hold them.
    target: dict[str, Any]
    scorers: dict[str, Any]
    repeats: int
    #: True if `repeats` is the first look of `repeats: auto`.
    auto: bool = False
    concurrency: int = 1
    #: The hash of the user whom the target talked with. Empty for recorded answers, where it is
    #: not known, and None if the suite has none.
    user: str | None = None
    #: The ids of the cases, if not all.
    only: list[str] | None = None
    #: True if it tries a prompt that is not the suite's or the target's.
    variant: bool = False
    #: The repeats that redraws and a pin have added.
    deeper: dict[str, int] = field(default_factory=dict)
    pinned_repeats: int | None = None
    #: The depth that it had when it first finished. Errors within it are not drawn again.
    settled: dict[str, Any] | None = None
    #: Of a baseline from a file: the file's hash, the edits that it accepts, and its anchor.
    imported: str | None = None
    accepted: list[dict[str, Any]] = field(default_factory=list)
    anchor: str | None = None
    #: Of a run from a bundle: who sent it ("by"), and its "pull_request".
    published: dict[str, Any] | None = None
    #: Of a gate's candidate: the traces that were replayed, and the run of the removed cases.
    replay: dict[str, Any] | None = None
    unedited: str | None = None
    reserves: dict[ReserveRole, str] = field(default_factory=dict)
    #: True if its gate found no reserve case that both sides could be asked.
    has_no_reserve: bool = False
    #: The run whose answers it scores anew.
    rescores: str | None = None
    #: The comparison that it was drawn for.
    comparison: str | None = None
    #: Of a run that explains a release: that release, and the inputs that are new in it.
    explains: str | None = None
    new: list[str] = field(default_factory=list)
    asked_repeats: int | None = None

    @property
    def depth(self) -> Depth:
        return Depth(self.pinned_repeats or self.repeats, self.deeper)

    @property
    def is_foreign(self) -> bool:
        """Then none of the code and the addresses that it names is ever used."""
        return bool(self.imported or self.published)

    @property
    def is_deterministic(self) -> bool:
        return bool(self.target.get("deterministic"))

    @property
    def parts(self) -> list[str]:
        """The runs that serve this one's gate or pin."""
        own = (self.replay or {}).get("run"), self.unedited, *self.reserves.values()
        return list(filter(None, own))
