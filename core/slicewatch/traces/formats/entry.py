"""A request as a file tells it, before it is fitted to a suite."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Messages = list[dict[str, str]]
_LAYERS_OF_ENCODING = 2


@dataclass(slots=True, kw_only=True)
class Entry:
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


def decoded(value: Any) -> Any:
    """Exports put JSON inside strings, sometimes twice."""
    for _ in range(_LAYERS_OF_ENCODING):
        if not (isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"')):
            break
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def decoded_object(value: Any) -> dict[str, Any]:
    found = decoded(value)
    return found if isinstance(found, dict) else {}


def decoded_list(value: Any) -> list[Any]:
    found = decoded(value)
    return found if isinstance(found, list) else [found] if found else []


def first_of(record: Mapping[str, Any], *names: str) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)
