"""An audit set: frozen samples, and the labels that raters have given them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from statistics import median
from typing import Any

from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.hashing import Version
from slicewatch.model.judge import WINNERS, Scale
from slicewatch.model.scorer import Answer
from slicewatch.model.transcript import Turn

_NEWER = ("messages", "other")
USUAL_RATERS = ("rater-1", "rater-2", "rater-3")


@dataclass(frozen=True, kw_only=True)
class Item:
    id: str
    variables: dict[str, str]
    output: str
    expected: str = ""
    rubric: str = ""
    context: tuple[str, ...] = ()
    slices: tuple[str, ...] = ()
    #: How many of the run's cases it stands for, where some were oversampled.
    weight: float = 1.0
    #: The sample that it was drawn from: its case and repeat.
    sample: tuple[str, int] | None = None
    #: Judges' scores that came with an import, as they were written.
    recorded: dict[str, str] = field(default_factory=dict)
    #: The transcript, if the target told more than its answer.
    messages: tuple[Turn, ...] = ()
    #: Of a pair: answer b. `output` is answer a.
    other: str = ""

    @property
    def input(self) -> str:
        if len(self.variables) == 1:
            return next(iter(self.variables.values()))
        return "\n\n".join(f"{name}: {value}" for name, value in self.variables.items())

    def as_answer(self, dimension: str) -> Answer:
        plain = Answer(
            self.output, dimension, self.expected, self.rubric, self.context, self.variables
        )
        return plain.in_conversation([], [*self.messages], self.output) if self.messages else plain


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """All of an audit set that labelling does not change."""

    dimension: str
    scale: Scale
    rubric: str
    raters: tuple[str, ...]
    items: tuple[Item, ...]
    model_labelled: bool = False

    @property
    def is_of_pairs(self) -> bool:
        return self.dimension == PREFERENCE

    def word(self, value: float) -> str:
        """A label as it is written."""
        return WINNERS[value] if self.is_of_pairs else f"{value:g}"

    @cached_property
    def version(self) -> Version:
        return Version.of(asdict(self, dict_factory=_without_newer_blanks))


def _without_newer_blanks(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """So that a set from before there were such fields keeps its hash."""
    return {name: value for name, value in fields if value or name not in _NEWER}


@dataclass(frozen=True)
class Label:
    #: None for a skip.
    value: float | None
    note: str = ""


@dataclass(frozen=True)
class AuditSet:
    name: str
    sheet: Sheet
    #: rater -> item -> label
    labels: Mapping[str, Mapping[str, Label]]
    run: str | None = None

    def values(self, item: Item) -> dict[str, float]:
        given = {rater: self.labels[rater].get(item.id) for rater in self.sheet.raters}
        return {
            rater: each.value for rater, each in given.items() if each and each.value is not None
        }

    @cached_property
    def settled(self) -> dict[str, float]:
        """The raters' median, for items with two labels, or one if there is one rater."""
        needed = min(2, len(self.sheet.raters))
        given = {item.id: list(self.values(item).values()) for item in self.sheet.items}
        medians = {item: median(values) for item, values in given.items() if len(values) >= needed}
        return {item: value for item, value in medians.items() if item not in self.ties}

    @cached_property
    def ties(self) -> set[str]:
        """Items on which as many raters said 1 as 0, or pairs on which no label has a majority."""
        if not (self.sheet.scale.is_binary or self.sheet.is_of_pairs):
            return set()
        given = {item.id: list(self.values(item).values()) for item in self.sheet.items}
        return {
            item
            for item, values in given.items()
            if values and 2 * max(map(values.count, values)) <= len(values)
        }

    def is_closed(self, item: str) -> bool:
        """Whether every rater has had their say, so that other scores of it can sway none."""
        return all(item in done for done in self.labels.values())

    @property
    def is_finished(self) -> bool:
        return all(len(done) == len(self.sheet.items) for done in self.labels.values())

    @cached_property
    def version(self) -> Version:
        labels = {
            rater: {item: asdict(each) for item, each in done.items()}
            for rater, done in self.labels.items()
        }
        return Version.of({"sheet": self.sheet.version.sha, "labels": labels})

    def first_open(self, rater: str) -> int:
        """Where a rater goes on: the position of their first item without a label or skip."""
        done = [item.id in self.labels[rater] for item in self.sheet.items]
        return [*done, False].index(False)

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "dimension": self.sheet.dimension,
            "scale": str(self.sheet.scale),
            "items": len(self.sheet.items),
            "raters": len(self.sheet.raters),
            "labels": {rater: len(done) for rater, done in self.labels.items()},
            "settled": len(self.settled),
            "model_labelled": self.sheet.model_labelled,
            "sha": self.version.sha,
        }

    def disagreements(self) -> list[Item]:
        """The widest first."""
        spreads = {
            item.id: max(given) - min(given)
            for item in self.sheet.items
            if (given := self.values(item).values())
        }
        return sorted(
            (item for item in self.sheet.items if spreads.get(item.id)),
            key=lambda item: -spreads[item.id],
        )
