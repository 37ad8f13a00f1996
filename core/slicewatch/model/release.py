"""A release: one decision on a candidate, with its cells and all that it rested on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from pydantic_core import to_jsonable_python

from slicewatch.model.budget import Spent
from slicewatch.model.case import Case
from slicewatch.model.edit import Edit, Unedited
from slicewatch.model.errors import Finding
from slicewatch.model.gate_settings import Layer, Verdict
from slicewatch.model.hashing import AgentManifest, Manifest
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.replay import Replay
from slicewatch.model.run import JSON_FORMAT, UNLIMITED, Depth, Git, Sample
from slicewatch.stats.estimates import Interval

if TYPE_CHECKING:
    from pandas import DataFrame

ReviewKind = Literal["real", "false_alarm", "override"]
CellStatus = Literal["ok", "improved", "regressed", "inconclusive"]
#: Why a cell is not simply ok: that of the check in `decision.rule` which gave it its status.
Cause = str
ProtectedState = Literal["broken", "unconfirmed", "unanswered", "uncompared"]
NewBy = Literal["model", "length"]
_FOR_WANT_OF_EVIDENCE = {"too_few_cases", "traces_to_label", "spot_check_due"}


@dataclass(frozen=True)
class Usage:
    """The mean of one sample. The cost is in US dollars."""

    input_tokens: float | None
    output_tokens: float | None
    cost: float | None


@dataclass(frozen=True)
class UsageChange:
    """Over the cases that both sides answered."""

    baseline: Usage
    candidate: Usage


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One slice in one dimension.

    Scores are fractions, latency is p95 in milliseconds, and cost and tokens are means of a sample.
    """

    slice: str
    dimension: str
    #: The paired cases that both sides have a value for, those of the reserve among them.
    cases: int
    baseline: float | None
    candidate: float | None
    delta: float | None
    interval: Interval | None = None
    #: One-sided, for a loss, adjusted for the number of cells and of looks.
    p_value: float | None = None
    #: The same against rerun noise alone. It differs only where there is churn.
    rerun_p_value: float | None = None
    #: How much the change moves a case either way: for passes and fails, the share that flip.
    churn: float = 0.0
    #: It fell past its limit, but no further than this change's churn explains.
    within_churn: bool = False
    status: CellStatus = "ok"
    cause: Cause | None = None
    max_drop: float | None = None
    #: A one-sided 90% upper bound on its true loss, and what a pass allows of that if it fell.
    loss_bound: float | None = None
    max_unseen_drop: float | None = None
    #: How many were drawn from the reserve.
    reserve_cases: int = 0
    #: The share by which a measured figure may rise, and whether that is just the usual limit.
    max_rise: float | None = None
    has_usual_limit: bool = False
    wall: float | None = None
    #: The candidate over all of the slice's cases, new ones too. This is what faces the wall.
    against_wall: float | None = None
    broken: int = 0
    fixed: int = 0
    #: The share of samples that are errors or unscored, on the side that has more of them.
    missing_share: float = 0.0
    #: The cases that have a value in the baseline, and none in the candidate.
    lost: int = 0
    #: The fewest samples that the candidate has of a case.
    repeats: int = 0
    #: Between the cases' values in the baseline and in the candidate.
    spearman: float | None = None
    min_spearman: float | None = None
    #: The smallest drop that would be caught four times in five.
    detectable_drop: float | None = None
    #: The cases that it takes for that drop to be twice `max_drop`.
    cases_needed: int | None = None
    #: Where a fall past `max_drop` is unproven: the cases that would settle it, if it could be too
    #: large, and else those that would prove one of `max_drop`.
    cases_to_tell: int | None = None
    #: On the cells of what is measured.
    baseline_usage: Usage | None = None
    candidate_usage: Usage | None = None
    #: Why a figure above is null.
    undefined: str | None = None
    #: Of a cell that gates one field of a JSON answer: that field, and the slice of its cases.
    field: str | None = None
    within: str | None = None

    @property
    def cases_of(self) -> str:
        """The slice that holds its cases."""
        return self.within or self.slice


@dataclass(frozen=True, kw_only=True)
class CaseChange:
    """A case whose value moved by half the scale or more."""

    case: str
    dimension: str
    baseline: float
    candidate: float
    #: For precision: the class's slice. A value is then the share of answers not taken for it.
    #: For one field of an answer: that field's.
    slice: str | None = None

    @property
    def broken(self) -> bool:
        return self.candidate < self.baseline


@dataclass(frozen=True, kw_only=True)
class ProtectedCase:
    """A critical or replay case that stops the release by itself."""

    case: str
    dimension: str
    #: "broken" blocks. It is "unconfirmed" until it has been redrawn.
    state: ProtectedState
    #: The share of each side's scored repeats that pass.
    baseline: float | None
    candidate: float | None


@dataclass(frozen=True)
class Silence:
    """A slice's share of empty answers that no task scorer looks at."""

    slice: str
    baseline: float
    candidate: float


@dataclass(frozen=True, kw_only=True)
class Example:
    """A failing case, with the start of each side's answer."""

    case: str
    dimension: str
    input: str
    expected: str
    baseline_output: str
    candidate_output: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Side:
    run: str
    target: str
    manifest: Annotated[AgentManifest | Manifest, Field(union_mode="left_to_right")]
    #: The samples that the release rests on, whatever the run gains later.
    depth: Depth = field(default_factory=lambda: Depth(UNLIMITED))
    #: The repeats before any redraw. None if this side could not be redrawn.
    first_look: int | None = None
    #: True if it was drawn under `repeats: auto`.
    auto: bool = False
    #: The case and repeat of flagged answers that count as safe.
    overruled: tuple[tuple[str, int], ...] = ()
    #: As in `RunPlan`.
    user: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReserveDraw:
    """Both sides' answers to the reserve. Their depths name the cases that were drawn."""

    baseline: Side
    candidate: Side
    changes: tuple[CaseChange, ...] = ()
    #: Of the traces that no scorer can score: those that both sides answered alike, those that
    #: differ and wait for a label, and what people made of the others.
    alike: tuple[str, ...] = ()
    differing: tuple[str, ...] = ()
    labels: tuple[CaseChange, ...] = ()
    #: By dimension, the differing ones whose labels the release waits for.
    to_label: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SpotCheck:
    """Whether people see the same difference between the sides as the judge of a dimension does."""

    dimension: str
    #: The judges' hashes, and the candidate's model with the median length of its answers.
    judges: tuple[str, ...]
    model: str
    length: float
    #: What makes its answers new to them. None if nothing does, and someone checked all the same.
    new_by: NewBy | None
    audit_set: str | None = None
    #: For each labelled case, the candidate less the baseline: by people, and by the judge.
    labels: tuple[tuple[float, float], ...] = ()
    #: The cases that were drawn and not yet labelled, and those that a rater skipped.
    waiting: int = 0
    skipped: int = 0
    #: The rest is the rule's: the judge's difference, what labels make of it, and its 90% bound.
    state: Literal["due", "covered", "fell"] = "due"
    judged: float | None = None
    corrected: float | None = None
    loss_bound: float | None = None
    #: While it is due: how many cases it takes in all.
    size: int = 0


@dataclass(frozen=True)
class Later:
    release: str
    standing: str
    headline: str


@dataclass(frozen=True)
class Earlier:
    """An earlier verdict on the same manifest."""

    release: str
    verdict: str
    layer: str
    created_at: datetime


@dataclass(frozen=True)
class Review:
    kind: ReviewKind
    name: str
    reason: str
    created_at: datetime


@dataclass(frozen=True)
class Overrule:
    case: str
    name: str
    reason: str
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Release:
    #: None for a comparison that was not recorded.
    release: str | None
    suite: str
    verdict: Verdict
    headline: str
    reasons: tuple[str, ...]
    notes: tuple[str, ...]
    moved: tuple[str, ...]
    cells: tuple[Cell, ...]
    examples: tuple[Example, ...]
    changes: tuple[CaseChange, ...]
    new_cases: tuple[str, ...]
    removed_cases: tuple[str, ...]
    baseline: Side
    candidate: Side
    mode: Literal["block", "warn"]
    #: False under `rule: threshold`, and between two deterministic targets.
    tested: bool
    rule_version: int
    settings: dict[str, Any]
    created_at: datetime
    judges: tuple[JudgeNotice, ...] = ()
    #: The last layer that ran.
    layer: Layer = "full"
    failing_new_cases: tuple[str, ...] = ()
    spent: Spent = field(default_factory=Spent)
    overrules: tuple[Overrule, ...] = ()
    #: Newest first.
    earlier: tuple[Earlier, ...] = ()
    #: The latest of each. Neither changes the verdict.
    review: Review | None = None
    override: Review | None = None
    #: Another decision on the same run that counts in its place. Like those two, it is not signed.
    superseded_by: Later | None = None
    #: None unless the replay layer ran.
    replay: Replay | None = None
    #: What ends a hold. These are also the last of the reasons.
    remedies: tuple[str, ...] = ()
    #: The slices that fell past their limit and stop nothing. These are also the first notes.
    cautions: tuple[str, ...] = ()
    #: The remedies, and the notes that ask for an action, as data.
    findings: tuple[Finding, ...] = ()
    protected: tuple[ProtectedCase, ...] = ()
    silences: tuple[Silence, ...] = ()
    edits: tuple[Edit, ...] = ()
    #: None if no edit is open, or the release is blocked anyway.
    unedited: Unedited | None = None
    #: The releases that blocked this candidate before it passed, newest first.
    earlier_blocks: tuple[str, ...] = ()
    #: The run that was pinned in the baseline's place while the gate was under way.
    newer_baseline: str | None = None
    #: The last baseline that a person pinned. None where it has nothing to add to the baseline.
    anchor: Side | None = None
    #: The cells that hold the release, each against the anchor and with `max_total_drop`.
    creep: tuple[Cell, ...] = ()
    #: Where the candidate was run.
    git: Git | None = None
    #: Its page on the team's server, when it has just been published.
    url: str | None = None
    #: None if neither side reports tokens or a cost.
    usage: UsageChange | None = None
    #: The highest `loss_bound` among the cells that stop nothing.
    largest_unseen_drop: float | None = None
    reserve: ReserveDraw | None = None
    #: True if there is one that was not opened, and is not known to be of no use.
    skips_reserve: bool = False
    spot_checks: tuple[SpotCheck, ...] = ()
    #: The files that differ between the sides' commits. None unless those are known to differ.
    changed_files: tuple[str, ...] | None = None

    @property
    def rule(self) -> int:
        return self.rule_version

    @property
    def awaits_evidence(self) -> bool:
        """Whether it is held only for more cases or labels, which is no alarm, true or false."""
        codes = {each.code for each in self.findings if each.severity == "hold"}
        return self.verdict == "hold" and bool(codes) and codes <= _FOR_WANT_OF_EVIDENCE

    @property
    def pairs(self) -> list[tuple[Side, Side]]:
        """The baseline and the candidate on the golden set, and then on any reserve."""
        of_reserve = [(self.reserve.baseline, self.reserve.candidate)] if self.reserve else []
        return [(self.baseline, self.candidate), *of_reserve]

    @property
    def sides(self) -> dict[str, Side]:
        """By the names that a bundle gives them."""
        found = {"baseline": self.baseline, "candidate": self.candidate, "anchor": self.anchor}
        if self.reserve:
            found["baseline reserve"] = self.reserve.baseline
            found["candidate reserve"] = self.reserve.candidate
        return {name: side for name, side in found.items() if side}

    @property
    def standing(self) -> str:
        """Of its candidate today: "pass", "block", "hold" or "overridden"."""
        if self.superseded_by:
            return self.superseded_by.standing
        return "overridden" if self.override and self.verdict != "pass" else self.verdict

    @property
    def stops(self) -> bool:
        """Whether it keeps the candidate from shipping."""
        return self.standing in ("block", "hold") and self.mode == "block"

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "rule": self.rule,
            "standing": self.standing,
            **to_jsonable_python(asdict(self)),
        }

    def to_pandas(self) -> "DataFrame":
        """A row a cell."""
        from slicewatch.reports import notebook

        return notebook.frame_of_cells(self)

    def _repr_html_(self) -> str:
        from slicewatch.reports import notebook

        return notebook.html_of_release(self)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self.headline)


@dataclass(frozen=True)
class SideBySide:
    """A changed case with, from each side, a repeat that shows the change."""

    change: CaseChange
    case: Case
    baseline: Sample
    candidate: Sample
    #: The one whose scores show it, which precision itself has none of.
    dimension: str


@cache
def _adapter() -> TypeAdapter[Release]:
    return TypeAdapter(Release)


def as_decided(document: Mapping[str, Any]) -> Release:
    """Before rule 3, a document's `rule` said whether it was tested."""
    return _adapter().validate_python({"tested": document["rule"] == "test", **document})
