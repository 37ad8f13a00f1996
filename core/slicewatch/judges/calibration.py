"""What a calibration found, and what follows: trusted, retired or undecided.

A judge is retired only for what is shown to be its own fault.
"""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from slicewatch.model.comparison import Biases
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, one_line
from slicewatch.model.run import JSON_FORMAT
from slicewatch.stats.estimates import Interval

CalibrationState = Literal["trusted", "retired", "undecided"]
#: From the first on, an interval that is clear of the bar decides. From the second, the figure.
FEWEST_ITEMS, ENOUGH_ITEMS = 40, 100
MOST_UNSCORED = 0.05
# A kappa over fewer shared items says too little to count against two raters.
_FEWEST_SHARED = 20
_FEWEST_MORE = 5


@dataclass(frozen=True, kw_only=True)
class RaterPair:
    raters: tuple[str, str]
    items: int
    kappa: float | None
    #: With quadratic weights. This one decides; on binary labels the two are the same.
    weighted_kappa: float | None


@dataclass(frozen=True, kw_only=True)
class RaterAgreement:
    count: int
    #: Means over pairs. None for a single rater, whose labels are taken as settled.
    kappa: float | None
    weighted_kappa: float | None
    alpha: float | None
    alpha_level: Literal["ordinal", "nominal"]
    pairs: tuple[RaterPair, ...]


@dataclass(frozen=True, kw_only=True)
class SliceAgreement:
    slice: str
    items: int
    spearman: float | None
    kappa: float | None
    weak: bool


@dataclass(frozen=True, kw_only=True)
class JudgedItem:
    """Scores are shares of their scale, from 0 to 1."""

    item: str
    people: float
    judge: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class Disagreement(JudgedItem):
    input: str
    output: str


@dataclass(frozen=True, kw_only=True)
class Figures:
    #: Items with a settled label and a readable score.
    items: int
    unscored: int
    ties: int
    unlabelled: int
    #: True where kappa decides: for labels of 0 or 1, and for pairs.
    binary: bool
    spearman: float | None
    spearman_interval: Interval | None
    kappa: float | None
    kappa_interval: Interval | None
    #: These three are about pass and fail. Sensitivity is the share of fails that it caught.
    agreement: float | None
    sensitivity: float | None
    specificity: float | None
    #: Counts by [people passed][judge passed].
    confusion: tuple[tuple[int, int], tuple[int, int]]
    #: The mean distance between the judge's score and people's.
    noise_floor: float | None
    #: Spearman's rho between an answer's length and how far the judge is above people.
    length_bias: float | None
    slices: tuple[SliceAgreement, ...]
    disagreements: tuple[Disagreement, ...]
    scores: tuple[JudgedItem, ...]
    #: Of pairs: the share with the same winner in both orders, and with people's winner in both.
    consistency: float | None = None
    accuracy: float | None = None
    leanings: Biases | None = None

    @property
    def deciding(self) -> tuple[float | None, Interval | None]:
        if self.binary:
            return self.kappa, self.kappa_interval
        return self.spearman, self.spearman_interval

    def labels_to_decide(self, bar: float) -> int:
        """About how many more, if the figure stays as it is."""
        value, ends = self.deciding
        needed: float = FEWEST_ITEMS if self.items < FEWEST_ITEMS else ENOUGH_ITEMS
        if self.items >= ENOUGH_ITEMS:
            return 0
        if value is not None and ends and value != bar:
            if self.items >= FEWEST_ITEMS and not ends.low < bar <= ends.high:
                return 0
            reach = (value - ends.low if value > bar else ends.high - value) / abs(value - bar)
            needed = max(FEWEST_ITEMS, self.items * reach**2, self.items + _FEWEST_MORE)
        return math.ceil(min(needed, ENOUGH_ITEMS)) - self.items


@dataclass(frozen=True, kw_only=True)
class Calibration(Figures):
    calibration: str
    judge: str
    judge_sha: str
    #: "recorded" scores came with the audit set, and certify no judge that can be called.
    judge_kind: Literal["model", "local", "recorded"]
    dimension: str
    audit_set: str
    audit_sha: str
    model_labelled: bool
    state: CalibrationState
    reasons: tuple[str, ...]
    raters: RaterAgreement
    min_spearman: float
    min_kappa: float
    created_at: datetime
    #: About how many more would decide it.
    labels_needed: int = 0

    @property
    def bar(self) -> float:
        return self.min_kappa if self.binary else self.min_spearman

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **to_jsonable_python(asdict(self))}


@dataclass(frozen=True)
class Bars:
    min_spearman: float = 0.7
    min_kappa: float = 0.6
    min_rater_kappa: float = 0.6

    def __post_init__(self) -> None:
        if not all(0 < bar <= 1 for bar in vars(self).values()):
            raise InputError("A threshold of agreement is above 0 and at most 1. Correct it.")

    def for_judge(self, binary: bool) -> float:
        return self.min_kappa if binary else self.min_spearman


def state_for(
    figures: Figures,
    raters: RaterAgreement,
    bars: Bars,
    unreachable: list[str],
    why_unscored: Counter[str],
) -> tuple[CalibrationState, list[str]]:
    """`unreachable` has the cause for each item on which the judge could not be asked."""
    asked = figures.items + figures.unscored
    doubts, bar = _doubts_about_raters(raters, bars), bars.for_judge(figures.binary)
    more = figures.labels_to_decide(bar)
    if len(unreachable) > MOST_UNSCORED * asked:
        doubts.append(
            f"On {len(unreachable):,} of {asked:,} items {unreachable[0]} (mend that, and "
            "calibrate again)."
        )
    elif (
        figures.items < ENOUGH_ITEMS
        and figures.unscored
        and (asked >= ENOUGH_ITEMS or not figures.items)
        and more
    ):
        cause = next(
            iter(why_unscored.most_common(1)), ("its score is missing or off its scale", 0)
        )
        doubts.append(
            f"The judge gave no usable score on {figures.unscored:,} of {count(asked, 'item')}, "
            f"mostly since {one_line(cause[0], 300).rstrip('.')}. Mend that, and calibrate again."
        )
    elif more:
        doubts.append(
            f"Label about {more:,} more: {count(figures.items, 'usable item')} can't tell yet "
            f"({figures.unlabelled:,} lack labels, {figures.ties:,} are ties, {figures.unscored:,} "
            "are unscored)."
        )
    if len({score.people for score in figures.scores}) == 1:
        doubts.append(
            "Every item has the same label, so agreement can't show. Add answers of the other kind."
        )
    if doubts:
        return "undecided", doubts

    name, value = (
        ("kappa", figures.kappa) if figures.binary else ("Spearman's rho", figures.spearman)
    )
    if value is None:
        return "retired", ["The judge gives every item the same score, while the labels differ."]
    finding = f"Its {name} against the labels is {value:.3f} on {count(figures.items, 'item')}"
    if value < bar:
        return "retired", [
            f"{finding}, under {bar:g}. Read its disagreements, and write a new version."
        ]
    if figures.unscored > MOST_UNSCORED * asked:
        return "undecided", [
            f"{finding}, but {figures.unscored:,} more of its verdicts can't be read. Raise its "
            "max_tokens or choose another model."
        ]
    early = "with all of its interval " * (figures.items < ENOUGH_ITEMS)
    return "trusted", [f"{finding}, {early}at or above {bar:g}."]


def _doubts_about_raters(raters: RaterAgreement, bars: Bars) -> list[str]:
    telling = [pair for pair in raters.pairs if pair.items >= _FEWEST_SHARED]
    return [
        f"The raters {pair.raters[0]} and {pair.raters[1]} disagree: kappa "
        f"{pair.weighted_kappa:.3f}, under {bars.min_rater_kappa:g}. Go through their "
        "disagreements, and correct the labels."
        for pair in telling or raters.pairs
        if pair.weighted_kappa is not None and pair.weighted_kappa < bars.min_rater_kappa
    ]
