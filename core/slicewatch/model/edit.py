"""An edit to a suite since its pin, its acceptance, and the decision without it."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from slicewatch.model.gate_settings import Verdict

if TYPE_CHECKING:
    pass

EditKind = Literal[
    "removed",
    "archived",
    "renamed",
    "reworded",
    "expected",
    "checks",
    "retagged",
    "unprotected",
    "temperature",
    "scorer",
    "reserve",
    "limit",
    "setting",
]


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to the suite since the pin that could let a worse release pass."""

    kind: EditKind
    #: A case's id, a dimension or a setting.
    subject: str
    #: For a limit that is one slice's own.
    slice: str | None = None
    before: str
    after: str
    #: Names the edit's result, so that accepting it accepts no later one.
    sha: str
    accepted_by: str | None = None
    #: A case's values without the edits, in the dimension in which it lost most.
    baseline: float | None = None
    candidate: float | None = None

    @property
    def case(self) -> str | None:
        return None if self.kind in ("scorer", "reserve", "limit", "setting") else self.subject

    @property
    def is_open(self) -> bool:
        """Whether it could hold a release. Only rule 2 has settings, which it just reported."""
        return self.accepted_by is None and self.kind != "setting"


@dataclass(frozen=True)
class Acceptance:
    """A person's word that these edits are meant."""

    name: str
    reason: str
    created_at: datetime
    edits: tuple[Edit, ...]


@dataclass(frozen=True, kw_only=True)
class Unedited:
    """The second decision: under the suite without the edits that nobody has accepted."""

    verdict: Verdict
    #: True if something stops it there that the edited suite does not show.
    holds: bool
    finding: str
    reasons: tuple[str, ...] = ()
    #: It holds since some answers or scores are not known.
    is_incomplete: bool = False
