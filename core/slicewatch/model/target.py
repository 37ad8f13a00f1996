"""What every kind of target has in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
)

from slicewatch._util.texts import variables_in
from slicewatch.model import limits
from slicewatch.model.defaults import STORAGE
from slicewatch.model.environment import Environment
from slicewatch.model.spec import Spec, unknown_key
from slicewatch.model.transcript import Transcript
from slicewatch.plugins import TARGETS


class Message(Spec):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


_MESSAGES = TypeAdapter(tuple[Message, ...], config={"defer_build": True})


def _as_messages(written: Any) -> tuple[Message, ...]:
    if isinstance(written, str) and written.strip():
        return (Message(role="user", content=written),)
    if isinstance(written, list | tuple) and written:
        return _MESSAGES.validate_python(written)
    raise ValueError(
        "write a text or a list of {role, content}. A text that starts with {{ needs quotes."
    )


Messages = Annotated[
    tuple[Message, ...],
    PlainValidator(_as_messages),
    PlainSerializer(lambda messages: [message.document() for message in messages]),
]


@dataclass(frozen=True, slots=True)
class Request:
    case: str
    repeat: int
    variables: Mapping[str, str]
    messages: Sequence[Mapping[str, Any]]
    temperature: float | None = None
    #: As in `Case`.
    recording: str = ""
    #: The sample's own, for users' functions to keep things in from call to call.
    state: dict[str, Any] = field(default_factory=dict)
    #: In a conversation with the suite's `user`: an id that no other sample has.
    conversation: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    output: str
    latency_ms: float | None
    truncated: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    context: tuple[str, ...] = ()
    recorded_scores: Mapping[str, float] = field(default_factory=dict)
    #: The turns that led to `output`, where a target took more than one.
    messages: Transcript | None = None
    # What else the provider said, such as the model that really answered.
    details: Mapping[str, Any] = field(default_factory=dict)


Call = Callable[[Request], Awaitable[Reply]]


class Target(ABC):
    """A target whose files have been read. Making one runs none of the user's code."""

    #: What the manifest's `model` hash covers. Never a secret.
    identity: dict[str, Any]
    provider: str
    model: str
    usual_concurrency = 16
    #: For judging and replay, where a queue at the server spoils no latency.
    untimed_concurrency = 32
    #: Seconds, if its provider's settings name any.
    usual_timeout: float | None = None
    #: False if it can give no new answer, and costs nothing.
    is_live = True
    #: What the manifest's `tools` hash covers, if it has any.
    tools_identity: dict[str, Any] | None = None

    @abstractmethod
    def check(self, cases: Sequence[str]) -> None:
        """Raises InputError if no call could work, before any call is made."""

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Call]: ...

    @property
    def takes_retrieval(self) -> bool:
        """False if the `retrieval` setting only describes what is behind the target."""
        return False

    @property
    def can_replay_tools(self) -> bool:
        """False if it may run tools of its own, which no recording can stand in for."""
        return False

    @property
    def needs_threads(self) -> bool:
        """Whether each call under way may hold a thread."""
        return False

    def with_tools(self, call: Call) -> Call:
        """Makes a whole answer of single calls, running the tools that they ask for."""
        return call

    def weights_digest(self) -> str | None:
        """The SHA-256 that the server gives for the model's weights, if it gives one."""
        return None

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Waits until the provider's limits allow a call. That wait is not latency."""
        return nullcontext()

    def repeats(self, case: str, wanted: int) -> int:
        return wanted


class RetrievalSpec(Spec):
    index: str | None = None
    embedder: str | None = None


class TargetSpec(Spec, ABC):
    #: True if it is sent chat messages, and not the variables.
    takes_messages: ClassVar[bool] = False
    prompt: Messages | None = None
    version: str | None = None
    #: What ends the reasoning, where that is no marker that Slicewatch knows.
    answer_after: str | None = Field(None, min_length=1, max_length=200)
    weights: str | None = None
    #: Where others can get them. It goes into receipts, and into no hash.
    weights_uri: str | None = None
    retrieval: RetrievalSpec | None = None
    deterministic: bool = False
    concurrency: int | None = Field(None, ge=1, le=limits.CONCURRENCY)
    timeout: float = Field(STORAGE["TargetSpec"]["timeout"], gt=0)
    retries: int = Field(STORAGE["TargetSpec"]["retries"], ge=0, le=10)

    def timeout_of(self, target: Target) -> float:
        is_own = "timeout" in self.model_fields_set
        return self.timeout if is_own else target.usual_timeout or self.timeout

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*reversed(cls.model_fields), "prompt_file"]

    def variables(self) -> list[str]:
        """Those that the target's own templates use."""
        return [name for each in self.prompt or () for name in variables_in(each.content)]

    @abstractmethod
    def open(self, env: Environment) -> Target: ...


def parse_target(written: Any, context: str | None = None) -> TargetSpec:
    """It is a stored one, unless `context` is `FROM_A_USER`."""
    if isinstance(written, TargetSpec):
        return written
    keys = list(written) if isinstance(written, dict) else []
    kinds = [key for key in keys if key in TARGETS.built_in] or [k for k in keys if k in TARGETS]
    if len(kinds) == 1:
        spec: TargetSpec = TARGETS[kinds[0]].model_validate(written, context=context)
        return spec
    of_kinds = (key for kind in TARGETS.built_in for key in TARGETS[kind].known_keys())
    known = list(dict.fromkeys([*TARGETS, *of_kinds]))
    if unknown := [key for key in keys if key not in known]:
        raise unknown_key(unknown[0], known)
    raise ValueError(f"a target needs exactly one of {', '.join(TARGETS)}, as in {{model: NAME}}.")


AnyTarget = Annotated[
    TargetSpec,
    PlainValidator(lambda written, info: parse_target(written, info.context)),
    PlainSerializer(lambda spec: spec.document()),
]

_SET_ELSEWHERE = {"model", "messages", "stream", "n", "temperature", "api_key", "api_base"}


def _check_params(params: dict[str, Any]) -> dict[str, Any]:
    if taken := sorted(_SET_ELSEWHERE & params.keys()):
        raise ValueError(f'"{taken[0]}" is not a free parameter. Remove it from params.')
    return params


Params = Annotated[dict[str, JsonValue], AfterValidator(_check_params)]


class Price(Spec):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


def _check_reference(reference: str) -> str:
    module, _, function = reference.partition(":")
    if not function.isidentifier() or not all(part.isidentifier() for part in module.split(".")):
        raise ValueError('write it as "module:function", such as "bot:answer" for bot.py.')
    return reference


Reference = Annotated[str, AfterValidator(_check_reference)]
