"""Who is acting, for the audit log, and what they may do."""

import getpass
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from slicewatch.model.errors import NotAllowed

Role = Literal["viewer", "rater", "admin"]
#: "anyone" is for what a mere look may cause, such as taking in a changed suite file.
Need = Literal["anyone", "rater", "admin"]


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role = "admin"
    #: False for a name that nobody checked, such as the account that runs a command.
    signed_in: bool = False


_acting: ContextVar[Actor | None] = ContextVar("acting", default=None)
_lookups: list[Callable[[], Actor | None]] = []


def current() -> Actor:
    known = _acting.get() or next(filter(None, (lookup() for lookup in _lookups)), None)
    return known or Actor(os.environ.get("SLICEWATCH_USER") or _account())


def look_up_with(lookup: Callable[[], Actor | None]) -> None:
    """For the dashboard, whose callbacks and fragments run outside any block of ours."""
    _lookups[:] = [lookup]


@contextmanager
def acting_as(actor: Actor) -> Iterator[None]:
    before = _acting.set(actor)
    try:
        yield
    finally:
        _acting.reset(before)


def require(need: Need = "admin") -> None:
    if need != "anyone" and (actor := current()).role not in (need, "admin"):
        raise NotAllowed(f"A {actor.role} may not do this. Ask an admin.")


def own_name(given: str) -> str:
    """Whoever has signed in can give no other name."""
    actor = current()
    return actor.name if actor.signed_in else given


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
