"""What is found and said about failures: patterns, notes, and what another scorer would change."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

#: The category of a failure that is the golden set's fault.
WRONG_CASE = "the case is wrong"


@dataclass(frozen=True)
class Kind:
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
    kinds: tuple[Kind, ...]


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
    others: tuple[Kind, ...]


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
