"""Production traffic against the golden set, and the cases that come of it."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from slicewatch.model.case import Case
from slicewatch.model.phrases import count, listing
from slicewatch.model.run import JSON_FORMAT


@dataclass(frozen=True, kw_only=True)
class SliceCoverage:
    slice: str
    traces: int
    #: Of those, the ones whose tag came from their nearest golden cases.
    inferred: int
    cases: int
    #: None without any traffic.
    traffic_share: float | None
    golden_share: float
    backfill: bool


@dataclass(frozen=True, kw_only=True)
class Coverage:
    suite: str
    days: int
    traces: int
    #: Traces that lack one of the golden set's tag keys.
    untagged: int
    #: Those due for backfill first, then the most underrepresented.
    slices: tuple[SliceCoverage, ...]
    stratified_at: datetime | None
    #: A quarter after the last stratification, or else after the suite was first stored.
    overdue: bool

    @property
    def due(self) -> list[str]:
        return [each.slice for each in self.slices if each.backfill]

    @property
    def headline(self) -> str:
        if not self.traces:
            return f"There is no trace from the last {self.days} days."
        if not self.due:
            return f"The golden set covers every large slice of {count(self.traces, 'trace')}."
        worst, more = self.slices[0], self.due[1:]
        return (
            f"Backfill is due: {worst.slice} is {worst.traffic_share:.1%} of traffic but "
            f"{worst.golden_share:.1%} of the golden set."
            + (f" Also due: {listing(more, 4)}." if more else "")
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **to_jsonable_python(asdict(self))}


@dataclass(frozen=True, kw_only=True)
class CandidateSlice:
    name: str
    traces: int
    traffic_share: float
    examples: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Incident:
    incident: str
    suite: str
    title: str
    slice: str
    postmortem: str
    trace: str | None
    expected: str
    case: str | None
    created_at: datetime
    #: "covered" once it has a case, "overdue" after 48 hours without one, and "open" until then.
    state: str


@dataclass(frozen=True)
class Proposed:
    case: Case
    #: What production answered.
    output: str | None

    def with_output_expected(self) -> Case:
        return replace(self.case, expected=self.case.expected or self.output or "")
