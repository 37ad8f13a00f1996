"""One golden case, the columns that it is written in, and its expected answer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, Self

from slicewatch._util.texts import comparable, split_texts
from slicewatch.model import transcript as conversation
from slicewatch.model.attachments import briefly
from slicewatch.model.hashing import Version, digest
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Scorer, parse_scorer
from slicewatch.model.transcript import Turn

BUCKETS = ("production", "adversarial", "edge", "replay")
ALL = "all"
#: A variable that holds chat messages as JSON, which a model is sent in place of the prompt.
CONVERSATION = "messages"
#: A variable whose text is added to each result of a model's tools.
PLANTED_IN_TOOLS = "planted_in_tools"
ORIGIN, VARIANT_OF = "case:origin", "case:variant_of"
RESERVED_COLUMNS = (
    "id",
    "title",
    "expected",
    "rubric",
    "context",
    "bucket",
    "critical",
    "scorer",
    "threshold",
    "checks",
    "temperature",
    ORIGIN,
    VARIANT_OF,
)
TAG_PREFIX, EXPECTED_PREFIX, FILE_PREFIX = "tag:", "expected:", "file:"
#: The origins of a trace in a reserve. No scorer can score the second kind, so people label it.
TRACE, TRACE_TO_LABEL = "trace", "trace to label"


@dataclass(frozen=True)
class Case:
    id: str
    #: An empty variable is left out, so that a blank cell and a missing one are the same case.
    variables: Mapping[str, str] = field(default_factory=dict)
    title: str = ""
    expected: str = ""
    rubric: str = ""
    context: tuple[str, ...] = ()
    tags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    bucket: str = ""
    critical: bool = False
    scorer: str = ""
    threshold: float | None = None
    checks: tuple[Scorer, ...] = ()
    temperature: float | None = None
    #: What a dimension expects in place of `expected`, by its name in lower case.
    expectations: Mapping[str, str] = field(default_factory=dict)
    #: Of a replayed trace: its transcript as JSON, which answers calls in the place of the tools.
    recording: str = ""
    #: How a case that began as a draft or a trace was made.
    origin: str = ""
    #: The id of the case that this one only spells differently.
    variant_of: str = ""

    @property
    def slices(self) -> tuple[str, ...]:
        return (ALL, *(f"{key}={value}" for key, values in self.tags.items() for value in values))

    @cached_property
    def version(self) -> Version:
        return Version.of(self.document())

    @property
    def label(self) -> str:
        return one_line(briefly(self.title or self.text or self.id), 160)

    @property
    def text(self) -> str:
        """What it asks."""
        if turns := self.conversation:
            return conversation.text_of(turns[-1])
        return " · ".join(self.variables.values())

    @property
    def conversation(self) -> list[Turn] | None:
        # Remembering a None would cost each plain case 600 bytes.
        return self._turns if CONVERSATION in self.variables else None

    @cached_property
    def _turns(self) -> list[Turn] | None:
        with suppress(ValueError):  # refused wherever a model would be sent it
            return conversation.parse(self.variables[CONVERSATION])
        return None

    @property
    def family(self) -> str:
        return self.variant_of or self.id

    @property
    def counted_bucket(self) -> str:
        return self.bucket or "production"

    @property
    def is_protected(self) -> bool:
        return self.critical or self.bucket == "replay"

    @property
    def has_own_scoring(self) -> bool:
        return bool(self.scorer or self.checks or self.threshold is not None) or self.needs_label

    @property
    def needs_label(self) -> bool:
        return self.origin == TRACE_TO_LABEL

    @property
    def length(self) -> str:
        characters = sum(map(len, [*self.variables.values(), *self.context]))
        return "short" if characters < 100 else "medium" if characters < 1000 else "long"

    def expected_in(self, dimension: str) -> str:
        return self.expectations.get(dimension.lower(), self.expected)

    def mentions(self, text: str) -> bool:
        wanted = comparable(text, ignore_case=True)
        searched = [self.id, self.title, self.expected, *self.variables.values()]
        return any(wanted in comparable(each, ignore_case=True) for each in searched)

    def asks_the_same_as(self, other: "Case") -> bool:
        return (self.variables, self.context) == (other.variables, other.context)

    def is_scored_as(self, other: "Case") -> bool:
        """Equal but for what only names or groups it."""
        labels = {name: getattr(other, name) for name in _LABELS}
        return replace(self, **labels) == other

    def document(self) -> dict[str, Any]:
        """Only what is set, so that a field added later moves no stored hash."""
        values = zip(_FIELDS, _read_fields(self), strict=True)
        document = {
            name: value for name, value in values if value or (value == 0 and value is not False)
        }
        return (
            document | {"checks": [c.document() for c in self.checks]} if self.checks else document
        )

    def written(self) -> dict[str, Any]:
        """As a user would write it, so that it can be posted back."""
        checks = {"checks": [each.written() for each in self.checks]} if self.checks else {}
        return self.document() | checks

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        typed = {
            "context": tuple(document.get("context", ())),
            "tags": {key: tuple(values) for key, values in document.get("tags", {}).items()},
            "checks": tuple(map(parse_scorer, document.get("checks", ()))),
        }
        return cls(**{**document, **typed})


_LABELS = ("title", "tags", "bucket", "critical", "origin", "variant_of")
_FIELDS = [each.name for each in fields(Case)]
_read_fields = attrgetter(*_FIELDS)


def derive_id(variables: Mapping[str, str], context: tuple[str, ...]) -> str:
    return "c-" + digest([dict(variables), context])[:12]


def variable_name(name: str) -> str:
    """For another tool's variable, since a reserved column can't be one."""
    is_taken = name.lower() in RESERVED_COLUMNS or name.lower().startswith(TAG_PREFIX)
    return f"{name.replace(':', '_')}_text" if is_taken and name != "context" else name


@lru_cache(maxsize=4096)
def right_answers(expected: str) -> tuple[str, ...]:
    """The items of a JSON array of texts. A blank item would match anything, so it is no answer."""
    return tuple(filter(str.strip, split_texts(expected))) or (expected,)


def right_texts(expected: str) -> tuple[str, ...]:
    """Ends with the cell as it is written, since an answer may be meant to be that very list."""
    listed = right_answers(expected)
    return listed if listed[-1] == expected else (*listed, expected)


def as_class(text: str) -> str:
    """Two texts name the same class if this makes them equal."""
    return comparable(text, ignore_case=True).strip()
