"""What a scorer is given and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from slicewatch.errors import InputError
from slicewatch.hashing import digest
from slicewatch.scoring.tools import Tools
from slicewatch.spec import Share, Spec
from slicewatch.targets.base import TargetSpec
from slicewatch.targets.providers import Site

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
    tool_calls: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Unscored:
    """The scorer has no verdict. This is never a pass and never a zero."""

    reason: str
    #: True if it could not even be asked.
    unreachable: bool = False


@dataclass(frozen=True, slots=True)
class Inapplicable:
    """The dimension does not concern this answer, which is left out of it."""

    reason: str


@dataclass(frozen=True)
class Setting:
    """Where a scorer finds what its spec leaves open."""

    site: Site
    target: TargetSpec | None = None


@dataclass(frozen=True)
class Bound:
    """A scorer with nothing left open, and what the `judge` hash covers of it."""

    scorer: "Scorer"
    identity: dict[str, Any]

    @cached_property
    def sha(self) -> str:
        return digest(self.identity)

    def check(self, setting: Setting) -> None:
        """Raises InputError if it could not work, or is no longer what it was."""
        if self.scorer.bind(setting).identity != self.identity:
            raise InputError(
                "The code or model behind a scorer changed since the run began. Restore it, or "
                "start a new run."
            )
        self.scorer.check(setting)


class Scorer(Spec, ABC):
    """A scorer's fields are its spec."""

    is_slow: ClassVar[bool] = False
    type: str
    threshold: Share = 0.85
    negate: bool = False

    @abstractmethod
    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored | Inapplicable: ...

    def objection(self, expected: str, rubric: str) -> str | None:
        """Why a case with this expected answer can't be scored, said before any call."""
        return None

    def bind(self, setting: Setting) -> Bound:
        return Bound(self, self.document())

    def check(self, setting: Setting) -> None:
        """Loads what a bound scorer needs, so that a run stops before it pays for answers."""

    def _needs(self, expected: str) -> str | None:
        if expected.strip():
            return None
        return f'the {self.type} scorer needs an expected answer. Fill in "expected".'

    def document(self) -> dict[str, Any]:
        return {"type": self.type} | super().document()
