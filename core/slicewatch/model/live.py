"""What is known of production's answers: an observation of each, and the falls among them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from slicewatch.model.case import ALL
from slicewatch.model.figures import figure
from slicewatch.model.phrases import when

ERRORS = "errors"
#: Of these, less is better. They are taken from every trace, and cost nothing.
MEASURES = (ERRORS, "latency", "cost")
VERSION = "version"
FallState = Literal["open", "recovered", "accepted"]
_NEAR_NOTHING = {"latency": 1.0, "cost": 1e-9}


class Observation(NamedTuple):
    trace: str
    at: datetime
    #: Without the total.
    slices: tuple[str, ...]
    #: By dimension. None is unscored.
    values: Mapping[str, float | None]
    #: The version and the model that answered, as far as they are known.
    made_by: tuple[str, ...] = ()
    #: How many traces it stands for, in the dimensions that only a sample is scored in.
    weight: float = 1.0

    @property
    def version(self) -> str:
        """Such as "version 1.1", or empty."""
        return next((each for each in self.made_by if each.startswith(VERSION)), "")

    def is_in(self, name: str) -> bool:
        """`name` is a slice or a version."""
        return name == ALL or name in self.slices or name in self.made_by


def goodness(dimension: str, value: float) -> float:
    """More is better, and equal steps matter alike. A time or a price goes by its ratios."""
    if dimension in _NEAR_NOTHING:
        return -math.log(max(value, _NEAR_NOTHING[dimension]))
    return -value if dimension == ERRORS else value


def level(dimension: str, good: float) -> float:
    """Undoes `goodness`, so that a mean of times is their geometric one."""
    if dimension in _NEAR_NOTHING:
        return math.exp(-good)
    return 0.0 - good if dimension == ERRORS else good


def shown(dimension: str, value: float | None) -> str:
    return f"{value:.1%}" if dimension == ERRORS and value is not None else figure(dimension, value)


@dataclass(kw_only=True)
class Fall:
    id: str
    suite: str
    #: Or a version that answers too little of the traffic to show in one.
    slice: str
    dimension: str
    since: datetime
    before: float
    after: float
    #: The version or model that took over then.
    came_in: str = ""
    #: The id of the first fall of the same incident, which has the alert.
    first: str
    state: FallState = "open"
    ended_at: datetime | None = None
    #: The figures by which its recovery is told.
    progress: dict[str, float] = field(default_factory=dict)

    @property
    def is_of_a_version(self) -> bool:
        return self.slice == self.came_in

    @property
    def traffic(self) -> str:
        """The slice that it lies in."""
        return ALL if self.is_of_a_version else self.slice

    @property
    def headline(self) -> str:
        where = "overall" if self.slice == ALL else f"on {self.slice}"
        then, now = (shown(self.dimension, each) for each in (self.before, self.after))
        return (
            f"{self.dimension} {'rose' if self.dimension in MEASURES else 'fell'} from {then} to "
            f"{now} {where} since {when(self.since)}"
            + (f", when {self.came_in} came in" if self.came_in not in ("", self.slice) else "")
        )

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "progress"}
        return own | {"headline": self.headline}
