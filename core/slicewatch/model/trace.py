"""One production request."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from slicewatch.model.case import Case
from slicewatch.model.hashing import digest
from slicewatch.model.redaction import Redaction
from slicewatch.model.transcript import Transcript

Tags = Mapping[str, tuple[str, ...]]
_BODY = (
    "variables",
    "output",
    "expected",
    "context",
    "latency_ms",
    "model",
    "transcript",
    "version",
    "cost",
    "error",
)
_TEXTS = (*(each for each in _BODY if each not in ("latency_ms", "cost")), "tags")


class StoredTrace(NamedTuple):
    id: str
    timestamp: datetime
    tags: str
    inferred: str
    length: str
    candidate_slice: str | None
    body: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace:
    id: str
    timestamp: datetime
    variables: Mapping[str, str]
    output: str | None = None
    expected: str = ""
    context: tuple[str, ...] = ()
    latency_ms: float | None = None
    model: str | None = None
    #: Which release answered.
    version: str | None = None
    cost: float | None = None
    error: str | None = None
    #: Only of a trace that called tools.
    transcript: Transcript | None = None
    tags: Tags = field(default_factory=dict)
    #: Taken from its nearest golden cases, for the keys that it came without.
    inferred: Tags = field(default_factory=dict)
    #: The candidate slice that it is in, if it is near no golden case.
    group: str | None = None

    def as_case(self, bucket: str = "production") -> Case:
        return Case(
            id=self.id,
            variables=self.variables,
            expected=self.expected,
            context=self.context,
            tags=dict(sorted({**self.inferred, **self.tags}.items())),
            bucket=bucket,
        )

    @property
    def texts(self) -> dict[str, Any]:
        return {name: value for name in _TEXTS if (value := getattr(self, name))}

    def redacted(self, redaction: Redaction) -> Self:
        texts = {name: redaction(value) for name, value in self.texts.items()}
        return replace(self, id=public_id(self.id, redaction), **texts)

    def stored(self) -> StoredTrace:
        body = {name: value for name in _BODY if (value := getattr(self, name)) not in (None, ())}
        return StoredTrace(
            self.id,
            self.timestamp,
            written_tags(self.tags),
            written_tags(self.inferred),
            Case("", self.variables, context=self.context).length,
            self.group,
            json.dumps(body, ensure_ascii=False),
        )

    @classmethod
    def from_stored(cls, row: StoredTrace) -> Self:
        body: dict[str, Any] = json.loads(row.body)
        body["context"] = tuple(body.get("context", ()))
        return cls(
            id=row.id,
            timestamp=row.timestamp,
            tags=read_tags(row.tags),
            inferred=read_tags(row.inferred),
            group=row.candidate_slice,
            **body,
        )


def public_id(written: str, redaction: Redaction) -> str:
    """An id may be its customer's address or number. The same one always gets the same stand-in."""
    return written if redaction(written) == written else f"t-{digest(written)[:16]}"


def written_tags(tags: Tags) -> str:
    """Equal tags give equal text, so that the store can count by it."""
    return json.dumps(tags, ensure_ascii=False, sort_keys=True) if tags else ""


def read_tags(written: str) -> Tags:
    return {key: tuple(values) for key, values in json.loads(written or "{}").items()}
