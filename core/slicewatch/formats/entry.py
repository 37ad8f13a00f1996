"""A request as a file or a tracer tells it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from slicewatch.formats.turns import Messages


@dataclass(slots=True, kw_only=True)
class TraceEntry:
    #: For messages, such as "row 14".
    place: str
    id: str = ""
    #: As it was written. None if the format has no times.
    timestamp: Any = None
    #: What the user asked, where the trace has it apart from the messages.
    question: str | None = None
    messages: Messages = field(default_factory=list)
    output: str | None = None
    #: All of the conversation, in OpenAI's format.
    transcript: list[dict[str, Any]] = field(default_factory=list)
    context: tuple[str, ...] = ()
    latency_ms: float | None = None
    model: str | None = None
    version: str | None = None
    error: str | None = None
    #: In dollars, if it is stated, and otherwise the model calls from which it may follow.
    cost: Any = None
    calls: Sequence[Any] = ()
    #: Tags without a column, such as "billing" or "plan:pro".
    labels: Sequence[str] = ()
    #: Whatever else a mapping may name. Only what is named is stored.
    fields: Mapping[str, Any] = field(default_factory=dict)
    #: True for a row of our own table, whose other columns are all variables.
    is_row: bool = False


@dataclass(frozen=True, slots=True)
class Skip:
    place: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Feedback:
    trace: str
    name: str
    #: As they were written.
    value: Any
    timestamp: Any = None
    comment: str = ""
    user: str = ""
