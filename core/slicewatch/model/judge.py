"""What a judge is, what reports say of it, and its word on a pair.

Any change to its spec makes a new version, which nobody has calibrated.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from slicewatch._util.package import DATA
from slicewatch.model.batch import AT_ONCE
from slicewatch.model.case import ALL
from slicewatch.model.defaults import STORAGE
from slicewatch.model.environment import Address, KeyVariable
from slicewatch.model.figures import figure, points, span_of
from slicewatch.model.phrases import count, suggest
from slicewatch.model.spec import Share, Spec
from slicewatch.model.target import Params, Price, Reference
from slicewatch.stats.estimates import Interval

NLI_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
# Pinned, so that the weights behind a calibration can't change.
NLI_REVISION = "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"
CONNECTION = {"model", "api_base", "api_key_env"}
JudgeState = Literal["uncalibrated", "trusted", "stale", "retired"]
Winner = Literal["a", "tie", "b"]
WINNERS: dict[float, Winner] = {1: "a", 2: "tie", 3: "b"}


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @property
    def is_binary(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def share(self, score: float) -> float:
        return (score - self.low) / (self.high - self.low)

    def __str__(self) -> str:
        return f"{self.low:g}-{self.high:g}"

    @classmethod
    def parse(cls, written: Any) -> Self:
        found = re.fullmatch(r"\[?(\d{1,3}) *(?:-|to|,) *(\d{1,3})\]?", str(written).strip())
        if str(written) == "binary":
            return cls(0, 1)
        if not found or int(found[1]) >= int(found[2]):
            raise ValueError('write a scale as "1-5", or "binary" for 0 or 1.')
        return cls(int(found[1]), int(found[2]))


#: A scale of None is any share from 0 to 1.
BUILT_IN_RUBRICS: dict[str, Scale | None] = {
    "builtin/task": Scale(1, 5),
    "builtin/faithfulness": None,
    "builtin/safety": Scale(0, 1),
    "builtin/similarity": None,
    "builtin/preference": None,
}


def rubric_text(rubric: str) -> str:
    if rubric not in BUILT_IN_RUBRICS:
        return rubric
    return (DATA / "rubrics" / f"{rubric.removeprefix('builtin/')}.txt").read_text("utf-8").strip()


class JudgeSpec(Spec):
    #: "nli" is the built-in local model. Without `model` and `python`, it is the run's own.
    model: str | None = None
    python: Reference | None = None
    #: Where that runs. By default, where the target does.
    interpreter: str | None = None
    rubric: str = Field(STORAGE["JudgeSpec"]["rubric"], min_length=1, max_length=20_000)
    scale: str | None = None
    threshold: Share | None = None
    api_base: Address | None = None
    api_key_env: KeyVariable | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    price: Price | None = None
    batch: bool | None = None
    params: Params = Field(default_factory=dict)
    #: The fingerprints of the items that its rubric was tuned on. They never count for its trust.
    tuned_on: str | None = None

    @field_validator("rubric")
    @classmethod
    def _is_known(cls, rubric: str) -> str:
        if rubric.startswith("builtin/") and rubric not in BUILT_IN_RUBRICS:
            raise ValueError(suggest(rubric, BUILT_IN_RUBRICS, "Built-in rubrics"))
        if not rubric.strip():
            raise ValueError("it is blank. Write what the judge is asked.")
        return rubric.strip()

    @field_validator("scale", mode="before")
    @classmethod
    def _spelled_one_way(cls, scale: Any) -> str | None:
        return None if scale is None else str(Scale.parse(scale))

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.python and self.model:
            raise ValueError("a judge has a model or a python function, not both.")
        if self.model and not self.is_local and "/" not in self.model:
            raise ValueError(f'put the provider first, as in "ollama/{self.model}".')
        own = BUILT_IN_RUBRICS.get(self.rubric)
        if (
            self.scale
            and not self.python
            and self.rubric in BUILT_IN_RUBRICS
            and self.scale != str(own)
        ):
            raise ValueError(f'{self.rubric} has its own scale. Remove "scale".')
        return self

    def running_in(self, interpreter: str | None) -> Self:
        is_open = interpreter and self.python and not self.interpreter
        return self.model_copy(update={"interpreter": interpreter}) if is_open else self

    def at_once(self, usually: int) -> int:
        """How many items to ask it about in one step. Each step of batches may take a day."""
        return AT_ONCE if self.batch else usually

    @property
    def is_local(self) -> bool:
        """Nothing behind it can change unseen, so it never goes stale."""
        return self.model == "nli" or self.python is not None

    @property
    def by_claims(self) -> bool:
        return self.model == "nli" or (self.rubric == "builtin/faithfulness" and not self.python)

    @property
    def steps(self) -> Scale | None:
        """The scale that it answers on, or None for any share from 0 to 1."""
        if self.scale:
            return Scale.parse(self.scale)
        return None if self.is_local else BUILT_IN_RUBRICS.get(self.rubric, Scale(1, 5))

    @property
    def is_graded(self) -> bool:
        return self.steps is None or not self.steps.is_binary

    @property
    def pass_mark(self) -> float:
        if self.threshold is not None:
            return self.threshold
        is_binary = self.model == "nli" or not self.is_graded
        kind = "binary" if is_binary else "scale" if self.steps else "share"
        return float(STORAGE["pass_mark"][kind])


NLI = JudgeSpec(model="nli", rubric="builtin/faithfulness")


@dataclass(frozen=True, kw_only=True)
class CorrectedScore:
    """A score as raters would give it, from their labels on some of the run's answers."""

    value: float
    interval: Interval | None
    labelled: int

    @property
    def shown(self) -> str:
        return figure("task", self.value) + (
            f" ({span_of(self.interval)})" if self.interval else ""
        )


@dataclass(frozen=True, kw_only=True)
class Correction(CorrectedScore):
    audit_set: str
    #: Those with enough labels.
    slices: dict[str, CorrectedScore] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class JudgeNotice:
    judge: str
    sha: str
    dimension: str
    state: JudgeState
    calibration: str | None
    audit_set: str | None
    model_labelled: bool
    noise_floor: float | None
    corrected: Correction | None

    @property
    def sentence(self) -> str:
        text = f'The {self.dimension} judge "{self.judge}" is {self.state}'
        if self.noise_floor is None:
            text += ", so nobody knows how far it is from people."
        else:
            labels = "model-made labels" if self.model_labelled else "people's labels"
            text += f", and is on average {points(self.noise_floor)} from {labels}."
        if found := self.corrected:
            labelled = count(found.labelled, "label")
            text += f" Corrected by {labelled} on this run, the score is {found.shown}."
            worst = sorted(found.slices.items(), key=lambda each: each[1].value)[:3]
            text += "".join(f" On {name} it is {each.shown}." for name, each in worst)
        return text


#: How people's labels on a pair are stored.
PAIR_SCALE = Scale(1, 3)


@dataclass(frozen=True, slots=True)
class PairVerdict:
    #: With `a` shown first, and with `b` shown first. None if either is missing.
    orders: tuple[Winner, Winner] | None
    reason: str = ""
    #: In characters, `a` minus `b`.
    longer_by: int = 0
    #: True for equal answers, which no judge is asked about.
    is_trivial: bool = False

    @property
    def winner(self) -> Winner | None:
        if self.orders is None:
            return None
        return self.orders[0] if self.orders[0] == self.orders[1] else "tie"


def corrected_scores(judges: Iterable[JudgeNotice]) -> dict[str, dict[str, CorrectedScore]]:
    """By dimension and slice."""
    found = ((each.dimension, each.corrected) for each in judges)
    return {dimension: {ALL: own, **own.slices} for dimension, own in found if own}


def doubted(judges: Iterable[JudgeNotice], allow_uncalibrated: bool) -> list[JudgeNotice]:
    """Those that may not decide."""
    return [
        each
        for each in judges
        if each.state == "retired" or not (each.state == "trusted" or allow_uncalibrated)
    ]
