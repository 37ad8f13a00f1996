"""What forgetting, pruning or deleting takes out of a store."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from slicewatch.model import limits
from slicewatch.model.errors import InputError

#: The subject of the schedule that prunes.
THE_STORE = "store"
FORGOTTEN, PRUNED = "[forgotten]", "[pruned]"
#: All that is left of a forgotten case is its id and this key.
FORGOTTEN_BY = "forgotten_by"
Deletable = Literal["run", "suite", "audit", "comparison"]
DELETABLE: tuple[Deletable, ...] = get_args(Deletable)


def checked_keep_days(days: int) -> int:
    if not 0 <= days <= limits.KEPT_DAYS:
        raise InputError(f"Keep answers for 0 to {limits.KEPT_DAYS:,} days.")
    return days


@dataclass(frozen=True)
class Copy:
    """A file that holds some of the store, and that nothing here changes."""

    path: str
    what: str


@dataclass(frozen=True)
class GateLoss:
    """What forgetting takes from a suite as it is now."""

    suite: str
    cases: list[str]
    #: Those of the cases that are gated by themselves.
    protected: list[str]
    #: Those that are left with no case.
    slices: list[str]
    #: True if a prompt, scorer, judge or target loses the text.
    needs_mending: bool


@dataclass(frozen=True, kw_only=True)
class Erasure:
    #: False if it was only shown.
    done: bool
    #: How many go, by kind.
    goes: dict[str, int]
    #: What stays although it might be expected to go, by kind.
    stays: dict[str, int] = field(default_factory=dict)
    #: What rests on the thing to delete, by kind.
    depends: dict[str, list[str]] = field(default_factory=dict)
    is_refused: bool = False
    gates: tuple[GateLoss, ...] = ()
    out_of_reach: tuple[Copy, ...] = ()
    #: The rows that could not be read, and so go too.
    damaged: tuple[str, ...] = ()
    #: True if the old bytes could not be overwritten, and why. Each later command tries again.
    lingers: bool = False
    lingers_since: str | None = None
