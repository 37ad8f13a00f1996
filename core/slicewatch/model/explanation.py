"""Which input moved a score, and by how much."""

from dataclasses import asdict, dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from slicewatch.model.run import JSON_FORMAT
from slicewatch.stats.estimates import Interval

#: The cause of a change when no input that reaches the answers moved.
UNSEEN = "unseen"


@dataclass(frozen=True, kw_only=True)
class Cause:
    #: One of the manifest's five, several joined by "+" if they can't be separated, or "unseen".
    input: str
    slice: str
    dimension: str
    #: In the score's own units, and negative for a loss.
    effect: float
    #: Of the whole change. None if there was none.
    share: float | None
    #: 95%, over cases. None for the dataset, whose effect is no mean of cases.
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Waterfall:
    """From the baseline's own score to the candidate's. The causes' effects add up to that."""

    slice: str
    dimension: str
    baseline: float
    candidate: float
    causes: tuple[Cause, ...]


@dataclass(frozen=True, kw_only=True)
class Explanation:
    release: str
    headline: str
    cells: tuple[Waterfall, ...]
    #: Among them, what can't be separated.
    notes: tuple[str, ...]
    runs: tuple[str, ...]

    @property
    def causes(self) -> list[Cause]:
        return [cause for cell in self.cells for cause in cell.causes]

    def to_dict(self) -> dict[str, Any]:
        causes = list(map(asdict, self.causes))
        return {"format": JSON_FORMAT, **to_jsonable_python(asdict(self) | {"causes": causes})}
