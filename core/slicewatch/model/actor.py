"""Who is acting, and the decorators that say who may call a use case."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate, Literal, ParamSpec, Protocol, TypeVar

from slicewatch.model import changes
from slicewatch.model.errors import NotAllowed

Role = Literal["viewer", "rater", "admin"]
#: "anyone" is also for what a mere look may cause, such as taking in a changed suite file.
Need = Role | Literal["anyone"]


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    #: False for a name that nobody checked, such as the account that runs a command.
    signed_in: bool = False

    def require(self, need: Need) -> None:
        if need != "anyone" and self.role not in (need, "admin"):
            raise NotAllowed(f"A {self.role} may not do this. Ask an admin.")

    def own_name(self, given: str) -> str:
        """Whoever has signed in can give no other name."""
        return self.name if self.signed_in else given


class _Acting(Protocol):
    actor: Actor


_Store = TypeVar("_Store", bound=_Acting)
_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")
_log = logging.getLogger("slicewatch")


@dataclass(frozen=True)
class UseCase:
    """Marks a function of a store that front ends may call, for one role and for admins."""

    need: Need

    def __call__(
        self, act: Callable[Concatenate[_Store, _Given], _Result]
    ) -> Callable[Concatenate[_Store, _Given], _Result]:
        name = f"{act.__module__.removeprefix('slicewatch.')}.{act.__name__}"
        level = logging.INFO if self.need == "admin" else logging.DEBUG

        @wraps(act)
        def checked(store: _Store, /, *given: _Given.args, **named: _Given.kwargs) -> _Result:
            store.actor.require(self.need)
            _log.log(level, "%s by %s", name, store.actor.name)  # arguments hold text and keys
            if name not in changes.LOGGED or changes.UNDER_WAY.get():
                return act(store, *given, **named)
            begun = changes.UNDER_WAY.set(changes.Change(name, act, (store, *given), named))
            try:
                return act(store, *given, **named)
            finally:
                changes.UNDER_WAY.reset(begun)

        vars(checked)["need"] = self.need
        return checked


for_anyone, for_raters = UseCase("anyone"), UseCase("rater")
reads, writes = UseCase("viewer"), UseCase("admin")
