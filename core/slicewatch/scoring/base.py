"""What a scorer is given and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from slicewatch.spec import Share, Spec

ScoredDimension = Literal["task", "faithfulness", "safety"]
Dimension = Literal["task", "faithfulness", "safety", "latency"]
SCORED_DIMENSIONS: tuple[ScoredDimension, ...] = ("task", "faithfulness", "safety")
DIMENSIONS: tuple[Dimension, ...] = (*SCORED_DIMENSIONS, "latency")


@dataclass(frozen=True, slots=True)
class Answer:
    """One output, with all that a scorer may know about it."""

    text: str
    dimension: str = "task"
    expected: str = ""
    rubric: str = ""
    context: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    recorded_scores: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Unscored:
    """The scorer has no verdict. This is never a pass and never a zero."""

    reason: str


class Scorer(Spec, ABC):
    """A scorer's fields are its spec."""

    type: str
    threshold: Share = 0.85
    negate: bool = False

    @abstractmethod
    async def score(self, answer: Answer) -> Score | Unscored: ...

    def objection(self, expected: str) -> str | None:
        """Why a case with this expected answer can't be scored, said before any call."""
        return None

    def document(self) -> dict[str, Any]:
        return {"type": self.type} | super().document()
