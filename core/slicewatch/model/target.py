"""What every kind of target has in common: its spec, its prompt, and the user it talks with."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from slicewatch._util.texts import fill, split_texts, unify_line_ends, variables_in
from slicewatch.model import limits, transcript
from slicewatch.model.batch import BATCHED, SHARE_PAID
from slicewatch.model.defaults import STORAGE
from slicewatch.model.environment import Address, Environment, KeyVariable
from slicewatch.model.hashing import Version
from slicewatch.model.spec import Spec, unknown_key
from slicewatch.model.transcript import Transcript, Turn, text_of
from slicewatch.plugins import TARGETS

_ROLE = r"\[(system|developer|user|assistant)\]"
_ROLE_LINE = re.compile(rf"(?i)(?:\A\s*|\n\n?){_ROLE}[ \t]*\n")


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


class State(dict[str, Any]):
    """A sample's own, for users' functions to keep things in from call to call."""


@dataclass(frozen=True, slots=True)
class Request:
    case: str
    repeat: int
    variables: Mapping[str, str]
    messages: Sequence[Mapping[str, Any]]
    temperature: float | None = None
    #: As in `Case`.
    recording: str = ""
    state: State = field(default_factory=State)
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

    @property
    def paid(self) -> float:
        return (self.cost or 0) * (SHARE_PAID if BATCHED in self.details else 1)


def added_up(replies: Sequence[Reply]) -> dict[str, Any]:
    """Their figures. One that any of them lacks is not known."""
    columns = {name: [getattr(each, name) for each in replies] for name in transcript.FIGURES}
    return {name: None if None in each else sum(each) for name, each in columns.items()}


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
    def is_batched(self) -> bool:
        """Whether its calls now wait for a batch, however long that takes."""
        return False

    @property
    def takes_retrieval(self) -> bool:
        """False if the `retrieval` setting only describes what is behind the target."""
        return False

    def can_answer(self, cases: Iterable[str]) -> bool:
        """Any of them."""
        return True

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
    #: The Python in which its functions, and those that score its answers, are run.
    interpreter: str | None = Field(None, min_length=1)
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
    #: Of input that a provider reads from its cache, or writes to it. By default, as `input`.
    cached_input: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


def _check_reference(reference: str) -> str:
    module, _, function = reference.partition(":")
    if not all(part.isidentifier() for part in f"{module}.{function}".split(".")):
        raise ValueError('write it as "module:function", such as "bot:answer" for bot.py.')
    return reference


Reference = Annotated[str, AfterValidator(_check_reference)]


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]

    @cached_property
    def variables(self) -> list[str]:
        return variables_in("\n".join(message.content for message in self.messages))

    @cached_property
    def version(self) -> Version:
        return Version.of([message.document() for message in self.messages])

    @property
    def text(self) -> str:
        return as_text(as_written([message.document() for message in self.messages]))

    @property
    def stray_role(self) -> str | None:
        """A role that starts a line inside a message, where it is mere text."""
        found = (re.search(rf"(?im)^\s*({_ROLE})", each.content) for each in self.messages)
        return next((each[1] for each in found if each), None)

    def render(self, values: Mapping[str, str]) -> list[dict[str, str]]:
        return [
            {"role": each.role, "content": fill(each.content, values)} for each in self.messages
        ]


def as_written(messages: list[Turn]) -> str | list[Turn]:
    """A lone user message as plain text, as in a suite file."""
    lone = len(messages) == 1 and messages[0]["role"] == "user"
    text = messages[0]["content"] if lone else None
    return text if isinstance(text, str) else messages


def from_text(text: str) -> str | list[dict[str, str]]:
    """Undoes `as_text`. Only a text that starts with a line such as [system] has roles."""
    first, *parts = _ROLE_LINE.split(unify_line_ends(text))
    if first or not parts:
        return unify_line_ends(text)
    return [
        {"role": role.lower(), "content": content}
        for role, content in zip(parts[::2], parts[1::2], strict=True)
    ]


def as_text(prompt: str | list[Turn]) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n\n".join(f"[{message['role']}]\n{text_of(message)}" for message in prompt)


class UserSpec(Spec):
    #: The column that holds each case's turns.
    script: str | None = None
    python: Reference | None = None
    model: str | None = None
    goal: str | None = Field(None, min_length=1, max_length=20_000)
    #: Of a simulated user. A script is played to its end.
    max_turns: int = Field(STORAGE["UserSpec"]["max_turns"], ge=1, le=100)
    api_base: Address | None = None
    api_key_env: KeyVariable | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    price: Price | None = None
    params: Params = Field(default_factory=dict)
    timeout: float = Field(STORAGE["UserSpec"]["timeout"], gt=0)
    retries: int = Field(STORAGE["UserSpec"]["retries"], ge=0, le=10)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.script, self.python, self.model))) != 1:
            raise ValueError('a user has exactly one of "model", "python" and "script".')
        if self.model and "/" not in self.model:
            raise ValueError(f'put the provider first, as in "ollama/{self.model}".')
        return self

    @property
    def goal_template(self) -> str:
        return self.goal or "{{goal}}" * bool(self.model)

    def variables(self) -> list[str]:
        return variables_in(self.goal_template)

    def script_of(self, variables: Mapping[str, str]) -> list[str]:
        """Raises ValueError. A list of messages gives its user's turns."""
        cell = variables.get(self.script or "", "")
        texts = split_texts(cell)
        turns = (
            transcript.parse(cell) if texts == (cell,) and cell.lstrip().startswith("[") else None
        )
        return [transcript.words_of(t) for t in turns if t["role"] == "user"] if turns else [*texts]
