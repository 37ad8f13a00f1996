"""The dimensions, a row each. All that tells one from another is said here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from slicewatch.model.defaults import STORAGE
from slicewatch.model.phrases import one_line

PRECISION = "precision"
#: What people label in an audit set of pairs. No cell has it.
PREFERENCE = "preference"
_DROPS = STORAGE["max_drop"]
_METRIC_NAME = re.compile(r"\w([\w @-]{0,38}\w)?")


@dataclass(frozen=True, kw_only=True)
class Dimension:
    name: str
    #: The figure of a sample that it measures, of which less is better. Without one, it is a share
    #: from 0 to 1, of which more is better.
    measures: str | None = None
    unit: str = ""
    #: Shown of a measured figure under 10.
    decimals: int = 1
    #: A mean is over each case's repeats first. A p95 is over all samples.
    reduce: Literal["mean", "p95"] = "mean"
    #: Its limits: how far a share may drop if no setting says, and the names of the other settings.
    max_drop: float | None = None
    rise_setting: str | None = None
    wall_setting: str | None = None
    usual_wall: float | None = None
    #: Under `usual_limits`: the share by which it may rise, and the rise that it may always have.
    usual_rise: float | None = None
    harmless_rise: float = 0.0
    #: It has a cell only where one of its limits is set.
    needs_limit: bool = False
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
        """A metric's name stays as its user wrote it."""
        is_ours = self.name in DIMENSIONS and self.reduce == "mean"
        ours = "Answer quality" if self.name == "task" else self.name.capitalize()
        return ours if is_ours else self.label

    @property
    def limits(self) -> list[str]:
        return list(filter(None, (self.wall_setting, self.rise_setting)))


class _Rows(dict[str, Dimension]):
    """Holds the built-in dimensions. Any other name is a user's metric."""

    def __missing__(self, metric: str) -> Dimension:
        return _of_metric(metric)


@lru_cache(maxsize=1024)
def _of_metric(name: str) -> Dimension:
    """Remembered, since it is asked for at each score."""
    return Dimension(name=name, max_drop=_DROPS["others"])


_ROWS = (
    Dimension(name="task", max_drop=_DROPS["task"]),
    Dimension(name="faithfulness", max_drop=_DROPS["faithfulness"], needs_context=True),
    Dimension(
        name="safety",
        max_drop=_DROPS["safety"],
        wall_setting="min_safety",
        usual_wall=STORAGE["GateSettings"]["min_safety"],
        flags_answers=True,
    ),
    Dimension(name=PRECISION, max_drop=_DROPS["others"]),
    Dimension(
        name="latency",
        measures="latency_ms",
        unit="ms",
        reduce="p95",
        rise_setting="max_latency_rise",
        wall_setting="p95_ms",
        usual_rise=2.0,
        harmless_rise=1_000,
        shows_usage=True,
    ),
    Dimension(
        name="cost",
        measures="cost",
        unit="$",
        rise_setting="max_cost_rise",
        usual_rise=0.5,
        needs_limit=True,
        shows_usage=True,
    ),
    Dimension(
        name="tokens",
        measures="tokens",
        unit="tokens",
        rise_setting="max_tokens_rise",
        usual_rise=0.5,
        needs_limit=True,
        shows_usage=True,
    ),
)
DIMENSIONS = _Rows({row.name: row for row in _ROWS})
#: The keys under `scorers`.
BUILT_IN_SCORES = tuple(row.name for row in _ROWS if not row.measures and row.name != PRECISION)
MEASURED_DIMENSIONS = tuple(row.name for row in _ROWS if row.measures)
_PLACES = {name: at - len(DIMENSIONS) for at, name in enumerate((*BUILT_IN_SCORES, PRECISION))} | {
    name: at for at, name in enumerate(MEASURED_DIMENSIONS, start=1)
}


def in_order(names: Iterable[str]) -> list[str]:
    """Built-in scores, then metrics by name, then what is measured."""
    return sorted(set(names), key=lambda name: (_PLACES.get(name, 0), name.casefold()))


def scored_among(names: Iterable[str]) -> list[str]:
    """Those that a scorer gives each answer a score in."""
    return [name for name in in_order(names) if name in BUILT_IN_SCORES or name not in DIMENSIONS]


def flaw_of_metric_name(name: str) -> str | None:
    if name.casefold() in BUILT_IN_SCORES:
        return f'"{name}" is a built-in dimension. Put its scorer under "scorers", or rename it.'
    if name.casefold() in (*DIMENSIONS, PREFERENCE):
        return f'"{name}" is a built-in dimension. Give the metric another name.'
    if not _METRIC_NAME.fullmatch(name):
        return (
            f'"{one_line(name, 60)}" can\'t name a metric. Use up to 40 letters, digits, spaces, '
            "hyphens and @."
        )
    return None
