"""What a user should be told, as data. `reports.findings` has the words."""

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


def do(code: str, /, **values: Any) -> Action:
    return Action(code, values)
