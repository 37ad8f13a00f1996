"""A comparison: several candidates side by side, with no verdict."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic_core import to_jsonable_python

from slicewatch.model.judge import JudgeState
from slicewatch.model.run import JSON_FORMAT, RunCell
from slicewatch.stats.estimates import Interval

#: "best" is each entry that no other is shown to beat, unless it lacks too many scores to tell.
Rank = Literal["best", "beaten", "incomplete", "stopped early", "failed"]


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    target: str
    #: The name of its prompt, if the comparison has prompts of its own.
    prompt: str | None
    run: str
    #: True if the run was there already.
    reused: bool


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """As it was asked for."""

    comparison: str
    suite: str
    created_at: datetime
    entries: tuple[Entry, ...]
    #: The ids of the cases, if not all.
    cases: tuple[str, ...] | None
    #: The version of a preference judge, as NAME@NUMBER.
    judge: str | None
    stop_early: bool
    dimension: str


@dataclass(frozen=True, kw_only=True)
class Ranked(Entry):
    place: Rank
    beaten_by: tuple[str, ...]
    cases: int
    #: Over the samples that have a score.
    value: float | None
    #: What it is ranked by: the same, unless too many samples are missing, and count as failed.
    ranked_value: float | None
    interval: Interval | None
    #: The share of errors and unscored samples.
    missing_share: float
    problem: str | None
    #: The mean of a sample, in US dollars.
    cost: float | None
    cost_interval: Interval | None
    p95_ms: float | None
    p95_interval: Interval | None
    #: No other is as good and as cheap, and better in one. Likewise for latency.
    on_frontier: bool
    on_latency_frontier: bool
    cells: tuple[RunCell, ...]
    #: Of its whole run, in US dollars.
    total_cost: float | None = None

    @property
    def is_penalised(self) -> bool:
        return self.ranked_value != self.value


@dataclass(frozen=True, kw_only=True)
class SliceRanking:
    slice: str
    cases: int
    #: By entry.
    values: dict[str, float | None]
    leader: str | None
    #: True if its leader is shown to beat the overall leader here.
    differs: bool


@dataclass(frozen=True, kw_only=True)
class Preference:
    """How often the judge prefers `a` to `b`. If the order changes its mind, they tie."""

    a: str
    b: str
    slice: str
    wins: int
    losses: int
    ties: int
    #: One side has no answer, or the judge gave no verdict.
    unjudged: int
    #: A tie counts as half.
    win_rate: float | None
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Biases:
    """What a judge's verdicts owe to other things than the answers' merit."""

    #: The share of pairs with the same winner in both orders.
    consistency: float | None
    #: Of the verdicts that name a winner, the share for the answer that was shown first.
    first_wins: float | None
    first_interval: Interval | None
    #: Of the pairs with a winner and unequal lengths, the share won by the longer answer.
    longer_wins: float | None
    longer_interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class PreferenceJudge:
    judge: str
    state: JudgeState
    leanings: Biases
    #: The commonest reason why it gave no verdict.
    problem: str | None


@dataclass(frozen=True, kw_only=True)
class Ranking:
    comparison: str
    suite: str
    created_at: datetime
    dimension: str
    headline: str
    notes: tuple[str, ...]
    #: In the order in which they were named.
    entries: tuple[Ranked, ...]
    slices: tuple[SliceRanking, ...]
    preferences: tuple[Preference, ...] = ()
    judge: PreferenceJudge | None = None

    @property
    def best_first(self) -> list[Ranked]:
        return best_first(self.entries)

    def word_for(self, entry: Ranked) -> str:
        """A key of `figures.MARKS`. One entry leads, and is the best if it beats all others."""
        best = [each for each in self.best_first if each.place == "best"]
        if entry.place != "best" or len(best) == 1:
            return entry.place
        if entry.ranked_value == best[0].ranked_value == best[1].ranked_value:
            return "level"
        return "leads" if entry == best[0] else "can't be told from it"

    def to_dict(self) -> dict[str, Any]:
        best = [each.name for each in self.best_first if each.place == "best"]
        return {"format": JSON_FORMAT, "best": best, **to_jsonable_python(asdict(self))}


def best_first(entries: tuple[Ranked, ...]) -> list[Ranked]:
    places = get_args(Rank)
    return sorted(entries, key=lambda each: (places.index(each.place), -(each.ranked_value or 0)))
