"""Errors whose message is written for the user."""

from slicewatch.model.finding import Action, do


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
        super().__init__(reason, do("resume", job=run))
        self.run = run
        self.reason = reason
        self.misconfigured = misconfigured
