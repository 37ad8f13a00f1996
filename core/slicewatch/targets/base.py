"""What every kind of target has in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter

from slicewatch import limits
from slicewatch.spec import Spec
from slicewatch.targets.providers import Site
from slicewatch.templates import variables_in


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
    #: False if it can give no new answer, and costs nothing.
    is_live = True

    @abstractmethod
    def check(self, cases: Sequence[str]) -> None:
        """Raises InputError if no call could work, before any call is made."""

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Call]: ...

    @property
    def takes_retrieval(self) -> bool:
        """False if the `retrieval` setting only describes what is behind the target."""
        return False

    def weights_digest(self) -> str | None:
        """The SHA-256 that the server gives for the model's weights, if it gives one."""
        return None

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Waits until the provider's limits allow a call. That wait is not latency."""
        return nullcontext()

    def repeats(self, case: str, wanted: int) -> int:
        return wanted


class Retrieval(Spec):
    index: str | None = None
    embedder: str | None = None


class TargetSpec(Spec, ABC):
    prompt: Messages | None = None
    version: str | None = None
    weights: str | None = None
    #: Where others can get them. It goes into receipts, and into no hash.
    weights_uri: str | None = None
    retrieval: Retrieval | None = None
    deterministic: bool = False
    concurrency: int | None = Field(None, ge=1, le=limits.CONCURRENCY)
    timeout: float = Field(120, gt=0)
    retries: int = Field(3, ge=0, le=10)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*reversed(cls.model_fields), "prompt_file"]

    def variables(self) -> list[str]:
        """Those that the target's own templates use."""
        return [name for each in self.prompt or () for name in variables_in(each.content)]

    @abstractmethod
    def open(self, site: Site) -> Target: ...
