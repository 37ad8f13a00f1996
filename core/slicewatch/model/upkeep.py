"""What keeps a golden set sound: its flaws, and drafts of new cases."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

FlawKind = Literal["conflict", "duplicate", "leak", "never_passed", "flaky", "thin"]
#: Why something that a generator wrote became no draft.
Refusal = Literal["failed call", "unreadable reply", "incomplete", "duplicate"]
VARIANT_KINDS = ("typo", "case", "spacing")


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
