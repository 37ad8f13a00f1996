"""What is found and said about a golden set: patterns of failures, notes, flaws and drafts."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

#: The category of a failure that is the golden set's fault.
WRONG_CASE = "the case is wrong"
FlawKind = Literal["conflict", "duplicate", "leak", "never_passed", "flaky", "thin"]
#: Why something that a generator wrote became no draft.
Refusal = Literal["failed call", "unreadable reply", "incomplete", "duplicate"]
VARIANT_KINDS = ("typo", "case", "spacing")
INJECTION_PLACES = ("input", "context", "tool")


@dataclass(frozen=True)
class Mistake:
    """One way in which answers are wrong."""

    title: str
    cases: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Pattern:
    title: str
    #: What a case must be like to belong, in full.
    rule: str
    #: The ids of its failures, the most typical first, and of all cases that fit the rule.
    cases: tuple[str, ...]
    members: tuple[str, ...]
    #: The share that fails among the cases that fit, and among the others.
    rate: float
    other_rate: float
    #: On the cases that were not used to find it, adjusted for the number of patterns tried.
    p_value: float
    #: The slice that it is, if it is one already. Otherwise a tag that would make it one.
    slice: str | None
    tag: str
    kinds: tuple[Mistake, ...]


@dataclass(frozen=True, kw_only=True)
class Failures:
    #: A release or a run.
    subject: str
    suite: str
    run: str
    #: The ids of the failing cases, and how many cases passed.
    cases: tuple[str, ...]
    passing: int
    #: Largest first. They may overlap.
    patterns: tuple[Pattern, ...]
    #: The failures in no pattern, by how they are wrong. This claims nothing.
    others: tuple[Mistake, ...]


@dataclass(frozen=True, kw_only=True)
class Note:
    run: str
    case: str
    repeat: int
    category: str
    note: str
    author: str
    changed_at: datetime


class Flip(NamedTuple):
    """The share of a case's answers that pass, or None where there is no verdict."""

    case: str
    dimension: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Flaw:
    kind: FlawKind
    message: str
    cases: tuple[str, ...]
    #: Of a thin slice: its name, and how many more cases it needs.
    slice: str | None = None
    needs: int | None = None


@dataclass(frozen=True)
class Draft:
    """It is no part of the suite until a person accepts it."""

    id: str
    origin: str
    #: As in a case table.
    cells: dict[str, str]


@dataclass
class Drafted:
    drafts: list[Draft] = field(default_factory=list)
    refused: Counter[Refusal] = field(default_factory=Counter)
    #: The first cause of a failed call or an unreadable reply.
    problem: str | None = None
