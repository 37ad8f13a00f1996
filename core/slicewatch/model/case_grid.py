"""A table with a row a case and a column a run, each case's repeats folded into one cell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from slicewatch.model.case import ALL, Case
from slicewatch.model.run import WORST_FIRST, Sample
from slicewatch.model.transcript import calls_in
from slicewatch.stats.estimates import mean

Show = Literal["any", "failures", "different", "flaky", "passed", "failed", "error", "unscored"]
Order = Literal["suite", "score", "gap", "cost", "latency"]
SHOWS: tuple[Show, ...] = get_args(Show)


@dataclass(frozen=True)
class GridFilter:
    slice: str = ALL
    show: str = "any"
    #: Looked for in a case's id and variables, and in any output or error.
    text: str = ""
    order: str = "suite"


@dataclass(frozen=True)
class Folded:
    """One run's samples of one case."""

    samples: Sequence[Sample]
    #: The dimension of its score.
    dimension: str
    #: True if a pass is one in that dimension, and not in all of them.
    by_dimension: bool = False

    def outcome_of(self, sample: Sample) -> str:
        if not self.by_dimension or sample.error:
            return sample.outcome
        return {True: "passed", False: "failed", None: "unscored"}[
            sample.passes.get(self.dimension)
        ]

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(map(self.outcome_of, self.samples))

    @property
    def word(self) -> str:
        found = self.outcomes
        if len(found) > 1 and found["passed"]:
            return "mixed"
        return min(found, key=WORST_FIRST.index, default="never run")

    @property
    def score(self) -> float | None:
        return mean(
            [s for each in self.samples if (s := each.scores.get(self.dimension)) is not None]
        )

    @property
    def cost(self) -> float | None:
        return mean([each.cost for each in self.samples if each.cost is not None])

    @property
    def latency_ms(self) -> float | None:
        return mean([each.latency_ms for each in self.samples if each.latency_ms is not None])

    @property
    def answers(self) -> list[tuple[Sample, int]]:
        """Each different one with how often it came. The commonest outcome leads, or the worse."""
        groups: dict[object, list[Sample]] = {}
        for each in self.samples:
            calls = repr([call.plain() for call in calls_in(each.messages)])
            groups.setdefault((each.output, each.error, self.outcome_of(each), calls), []).append(
                each
            )
        counts = self.outcomes

        def place(same: list[Sample]) -> tuple[int, int, int]:
            outcome = self.outcome_of(same[0])
            return -counts[outcome], WORST_FIRST.index(outcome), -len(same)

        return [(same[0], len(same)) for same in sorted(groups.values(), key=place)]


@dataclass(frozen=True)
class GridRow:
    case: Case
    cells: Sequence[Folded]
    #: Further sentences for when the row is open.
    notes: Sequence[str] = ()
