"""Who is acting, for the audit log, and what they may do."""

from dataclasses import dataclass
from typing import Literal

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
