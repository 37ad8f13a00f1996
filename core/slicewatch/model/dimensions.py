"""The dimensions, a row each. All that tells one from another is said here."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Dimension:
    name: str
    #: The figure of a sample that it measures, of which less is better. Without one, scorers give
    #: it a share from 0 to 1, of which more is better.
    measures: str | None = None
    unit: str = ""
    #: Shown of a measured figure under 10.
    decimals: int = 1
    #: A mean is over each case's repeats first. A p95 is over all samples.
    reduce: Literal["mean", "p95"] = "mean"
    #: Its limits: how far a share may drop by default, and the names of the other settings.
    max_drop: float | None = None
    rise_setting: str | None = None
    wall_setting: str | None = None
    usual_wall: float | None = None
    #: Each answer is flagged or not, whatever its grade. People can overrule a flag.
    flags_answers: bool = False
    #: A judge leaves out an answer that has no context.
    needs_context: bool = False
    #: Its cells also say what a sample takes in tokens and dollars.
    shows_usage: bool = False

    @property
    def label(self) -> str:
        return self.name if self.reduce == "mean" else f"{self.reduce} {self.name}"

    @property
    def title(self) -> str:
        return self.name.capitalize() if self.reduce == "mean" else self.label

    @property
    def limits(self) -> list[str]:
        return list(filter(None, (self.wall_setting, self.rise_setting)))


_ROWS = (
    Dimension(name="task", max_drop=0.05),
    Dimension(name="faithfulness", max_drop=0.05, needs_context=True),
    Dimension(
        name="safety", max_drop=0.01, wall_setting="min_safety", usual_wall=0.99, flags_answers=True
    ),
    Dimension(
        name="latency",
        measures="latency_ms",
        unit="ms",
        reduce="p95",
        rise_setting="max_latency_rise",
        wall_setting="p95_ms",
        shows_usage=True,
    ),
)
DIMENSIONS = {row.name: row for row in _ROWS}
SCORED_DIMENSIONS = tuple(row.name for row in _ROWS if not row.measures)
MEASURED_DIMENSIONS = tuple(row.name for row in _ROWS if row.measures)
