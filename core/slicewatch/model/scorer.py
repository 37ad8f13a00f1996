"""What a scorer is given and gives back, and how a case's checks add up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import NonNegativeFloat, PlainSerializer, PlainValidator

from slicewatch.model import transcript
from slicewatch.model.defaults import OF_A_RUN, STORAGE
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import suggest
from slicewatch.model.spec import Share, Spec
from slicewatch.model.target import TargetSpec
from slicewatch.model.transcript import Transcript, Turn
from slicewatch.plugins import SCORERS

if TYPE_CHECKING:
    from slicewatch.scorers.tools import Tools

_ANY_REVISION = {"revision": None}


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
    #: The context that the target itself returned. `context` falls back on the case's.
    retrieved: tuple[str, ...] = ()
    #: For each of those chunks, the ids and names that it goes by.
    sources: Sequence[Sequence[str]] = ()
    #: The calls that an app made inside. A judge is shown them only if they call tools.
    captured: Sequence[Turn] = ()
    #: The transcript, if the target told more than its answer.
    messages: Sequence[Turn] = ()
    #: What the assistant said before its answer, which a user sees too.
    said_earlier: tuple[str, ...] = ()
    #: The assistant's own turns.
    steps: int = 1
    #: Why the transcript that the target gave could not be read.
    unreadable: str = ""
    #: The case has a context, but the app neither was given that nor returned its own.
    lacks_own_context: bool = False
    #: It is scored from the store, where it has lost a key or personal data.
    is_masked: bool = False
    latency_ms: float | None = None
    #: In US dollars.
    cost: float | None = None

    def in_conversation(self, history: Transcript, told: Transcript, output: str) -> "Answer":
        """`history` came with the case, so its turns and calls are not the target's."""
        whole = transcript.without_figures(transcript.of_sample(history, told, output))
        own = transcript.after(history, whole)
        calls = self.tool_calls or [call.plain() for call in transcript.calls_in(own)]
        said = [transcript.words_of(turn) for turn in own if turn["role"] == "assistant"]
        earlier = tuple(each for each in said if each.strip() and each != output)
        return replace(
            self, messages=whole, tool_calls=calls, steps=len(said), said_earlier=earlier
        )


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Unscored:
    """The scorer has no verdict. This is never a pass and never a zero."""

    reason: str


@dataclass(frozen=True, slots=True)
class Inapplicable:
    """The dimension does not concern this answer, which is left out of it."""

    reason: str


@dataclass(frozen=True)
class ScoringContext:
    """Where a scorer finds what its spec leaves open."""

    env: Environment
    target: TargetSpec | None = None

    @property
    def interpreter(self) -> str | None:
        return (self.target and self.target.interpreter) or self.env.interpreter


@dataclass(frozen=True)
class Bound:
    """A scorer with nothing left open, and what the `judge` hash covers of it."""

    scorer: "Scorer"
    identity: dict[str, Any]

    @cached_property
    def sha(self) -> str:
        return digest(self.identity)

    def check(self, setting: ScoringContext) -> None:
        """Raises InputError if it could not work, or is no longer what it was."""
        if self.scorer.bind(setting).identity | _ANY_REVISION != self.identity | _ANY_REVISION:
            raise InputError(
                "The code or model behind a scorer changed since the run began. Restore it, or "
                "start a new run."
            )
        self.scorer.check(setting)


class Scorer(Spec, ABC):
    """A scorer's fields are its spec."""

    is_slow: ClassVar[bool] = False
    #: False if it looks only at what an answer took, and so passes an empty one.
    reads_the_answer: ClassVar[bool] = True
    #: Raise it when the same answer may get another score, so that baselines are scored again.
    revision: ClassVar[int] = 1
    #: It scores 0 or 1, and nothing between.
    is_binary: ClassVar[bool] = False
    type: str
    threshold: Share = STORAGE["Scorer"]["threshold"]
    negate: bool = False
    #: Its cells hold the mean score, and not the share of answers that reach the threshold.
    graded: bool = False

    @property
    def pass_mark(self) -> float:
        """A graded score has no cut. Unless one is set, an answer counts as failed under half."""
        has_cut = self._has_own_threshold or not self.graded
        return self.threshold if has_cut else float(STORAGE["pass_mark"]["graded"])

    @property
    def _has_own_threshold(self) -> bool:
        return "threshold" in self.model_fields_set

    @classmethod
    def changed_defaults(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A judge and a graded score have a pass mark of their own, unless a threshold is set."""
        changed = super().changed_defaults(settings)
        is_graded = {**changed, **settings}.get("graded", cls.model_fields["graded"].default)
        if is_graded or settings.get("type") == "judge":
            changed.pop("threshold", None)
        return changed

    @property
    def reads_the_transcript(self) -> bool:
        """Whether it sees every turn by itself, and needs none in the place of the answer."""
        return False

    @abstractmethod
    async def score(self, answer: Answer, tools: "Tools") -> Score | Unscored | Inapplicable: ...

    def objection(self, expected: str, rubric: str) -> str | None:
        """Why a case with this expected answer can't be scored, said before any call."""
        return None

    def for_a_new_run(self, setting: ScoringContext) -> Bound:
        bound = self.model_copy(update=self.left_open()).bind(setting)
        revised = {"revision": self.revision} if self.revision > 1 else {}
        return replace(bound, identity=bound.identity | revised)

    def left_open(self) -> dict[str, Any]:
        """What a new run fills in. A negated check gets none, as each would let more pass."""
        usual = {} if self.negate else OF_A_RUN.get(type(self).__name__, {})
        return {name: value for name, value in usual.items() if getattr(self, name) is None}

    def bind(self, setting: ScoringContext) -> Bound:
        return Bound(self, self.document())

    def check(self, setting: ScoringContext) -> None:
        """Loads what a bound scorer needs, so that a run stops before it pays for answers."""

    def _needs(self, expected: str) -> str | None:
        if expected.strip():
            return None
        return f'the {self.type} scorer needs an expected answer. Fill in "expected".'

    def without_user_defaults(self) -> "Scorer":
        """As it was read before they changed, if its user left them out."""
        usual, own = self.changed_defaults(dict(self)), self.document()
        return parse_scorer({key: v for key, v in own.items() if (key, v) not in usual.items()})

    def document(self) -> dict[str, Any]:
        cut = {"threshold": self.threshold} if self.graded and self._has_own_threshold else {}
        return {"type": self.type} | super().document() | cut


class FractionalScorer(Scorer, ABC):
    """Its scores may lie anywhere from 0 to 1, on a scale that only its user knows."""

    #: Its cells hold the mean score, while an answer still passes only at the usual threshold.
    by_mean: bool = False

    @classmethod
    def known_keys(cls) -> list[str]:
        return [key for key in super().known_keys() if key != "by_mean"]

    @classmethod
    def _with_user_defaults(cls, written: dict[str, Any]) -> dict[str, Any]:
        """A document leaves out the usual threshold, so this keeps that it was asked for."""
        is_asked_for = written.get("threshold") == STORAGE["Scorer"]["threshold"]
        return ({"graded": False} if is_asked_for else {}) | super()._with_user_defaults(written)

    def left_open(self) -> dict[str, Any]:
        is_open = not {"threshold", "graded"} & self.document().keys()
        return super().left_open() | ({"by_mean": True} if is_open else {})

    def document(self) -> dict[str, Any]:
        return super().document() | self.model_dump(include={"graded"} & self.model_fields_set)


def parse_scorer(written: Any, context: str | None = None) -> Scorer:
    """Takes a spec, or just the name of a type. It is a stored one, unless `FROM_A_USER`."""
    if isinstance(written, Scorer):
        return written
    spec = {"type": written} if isinstance(written, str) else written
    if not isinstance(spec, dict):
        raise ValueError(f"write a scorer as {{type: NAME}}. Types: {', '.join(SCORERS)}.")
    kind = str(spec.get("type", "cosine")).lower()
    if kind not in SCORERS:
        advice = suggest(kind, SCORERS, "Types")
        raise ValueError(f'unknown scorer "{kind}". {advice} Any other needs its plugin installed.')
    scorer: Scorer = SCORERS[kind].model_validate(spec | {"type": kind}, context=context)
    return scorer


AnyScorer = Annotated[
    Scorer,
    PlainValidator(lambda written, info: parse_scorer(written, info.context)),
    PlainSerializer(lambda scorer: scorer.document()),
]


class Weighted(Scorer):
    """The weighted mean of a case's own checks."""

    type: Literal["weighted"] = "weighted"
    #: One for each of the case's checks that is not itself weighted. One of 0 is left out.
    weights: tuple[NonNegativeFloat, ...] = ()
    #: The suite's metric that it is for, and not the task.
    metric: str | None = None
    #: It then passes as unweighted checks do, and the threshold has no say.
    each_must_pass: bool = False

    async def score(self, answer: Answer, tools: "Tools") -> Unscored:
        return Unscored("there is no check to weigh")


def arranged(checks: Sequence[Scorer], of_metric: Weighted | None, name: str) -> tuple[Scorer, ...]:
    """Those of a case's checks that count in one dimension, behind the one that weighs them."""
    plain = [check for check in checks if not isinstance(check, Weighted)]
    wanted = name if of_metric else None
    own = next((c for c in checks if isinstance(c, Weighted) and c.metric == wanted), None)
    if own is None:
        return () if of_metric else tuple(plain)
    counted = [check for check, weight in zip(plain, own.weights, strict=False) if weight]
    weights = tuple(filter(None, own.weights))
    return (of_metric or own).model_copy(update={"weights": weights}), *counted


def flaw_of_weights(checks: Sequence[Scorer], metrics: Sequence[str]) -> str | None:
    """`metrics` are the suite's weighted ones."""
    weighing = [check for check in checks if isinstance(check, Weighted)]
    others = len(checks) - len(weighing)
    for each in weighing:
        if len(each.weights) != others or not any(each.weights) or each.negate:
            return (
                f'a weighted check needs "weights" with a number for each of the other {others}, '
                "not all of them 0, and can't be negated."
            )
        if each.metric is not None and each.metric not in metrics:
            return f'write "metrics: {{{each.metric}: {{type: weighted}}}}" in the suite.'
    if len({each.metric for each in weighing}) < len(weighing):
        return "two weighted checks are for the same dimension. Remove one."
    return None
