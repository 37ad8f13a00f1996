"""Errors and findings: what a user should be told, and the action that ends it."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Action:
    """What ends a problem. Each front end names it its own way: a flag, or a button."""

    code: str
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    code: str
    values: dict[str, Any]
    severity: Literal["note", "warning", "hold"]
    action: Action | None = None


def remedy(code: str, /, **values: Any) -> Action:
    return Action(code, values)


class SlicewatchError(Exception):
    """A problem whose message names the cause, and the fix unless `action` is that."""

    def __init__(self, message: str = "", action: Action | None = None) -> None:
        super().__init__(message)
        self.action = action


class InputError(SlicewatchError):
    """A file, name, setting or store that can't be used as it is."""


class EditConflict(InputError):
    """What was edited is no longer what is stored."""


class NotFound(InputError):
    """Nothing has that name or id."""


class NotAllowed(SlicewatchError):
    """The role of whoever has signed in does not reach that far."""


class SignedOut(NotAllowed):
    """Nobody has signed in, or that has ended."""


class StoreError(SlicewatchError):
    """The store can't be read or written just now."""


class SlicewatchWarning(UserWarning):
    """Something that the user should know, though the work went on."""


class RunStopped(SlicewatchError):
    """A run that ended early. Its samples are stored and it can be resumed."""

    def __init__(self, run: str, reason: str, *, misconfigured: bool = False) -> None:
        super().__init__(reason, remedy("resume", job=run))
        self.run = run
        self.reason = reason
        self.misconfigured = misconfigured
