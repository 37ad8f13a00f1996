"""An audit set: frozen samples, and the labels that raters have given them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from statistics import median
from typing import Any

from pydantic import TypeAdapter

from slicewatch import actor, limits
from slicewatch.errors import InputError
from slicewatch.hashing import Version
from slicewatch.phrases import count, suggest
from slicewatch.scoring.base import Answer, ScoredDimension
from slicewatch.scoring.judge_spec import Scale
from slicewatch.store import audits, versions
from slicewatch.store.database import Store
from slicewatch.store.schema import AuditRow, LabelRow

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

    @property
    def input(self) -> str:
        if len(self.variables) == 1:
            return next(iter(self.variables.values()))
        return "\n\n".join(f"{name}: {value}" for name, value in self.variables.items())

    def as_answer(self, dimension: str) -> Answer:
        return Answer(
            self.output, dimension, self.expected, self.rubric, self.context, self.variables
        )


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """All of an audit set that labelling does not change."""

    dimension: ScoredDimension
    scale: Scale
    rubric: str
    raters: tuple[str, ...]
    items: tuple[Item, ...]
    model_labelled: bool = False

    @cached_property
    def version(self) -> Version:
        return Version.of(asdict(self))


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
        """Items on which as many raters said 1 as 0."""
        if not self.sheet.scale.is_binary:
            return set()
        given = {item.id: list(self.values(item).values()) for item in self.sheet.items}
        return {item for item, values in given.items() if values and median(values) == 0.5}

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


_SHEET = TypeAdapter(Sheet)


def load(store: Store, name: str) -> AuditSet:
    row = audits.get(store, name)
    sheet = load_sheet(store, row.sheet)
    labels: dict[str, dict[str, Label]] = {rater: {} for rater in sheet.raters}
    for label in audits.labels(store, name):
        labels[label.rater][label.item] = Label(label.value, label.note)
    return AuditSet(name, sheet, labels, row.run)


def load_frozen(store: Store, name: str, sha: str) -> AuditSet:
    frozen = versions.document(store, sha)
    labels = {
        rater: {item: Label(**label) for item, label in done.items()}
        for rater, done in frozen["labels"].items()
    }
    return AuditSet(name, load_sheet(store, frozen["sheet"]), labels)


def load_version(store: Store, name: str, number: int | None) -> AuditSet:
    """A frozen version, counted from 1. Without a number, the set as it is now."""
    if number is None:
        return load(store, name)
    frozen = audits.freezes(store, audits.get(store, name).name)
    if not 1 <= number <= len(frozen):
        raise InputError(
            f'"{name}" has {count(len(frozen), "frozen version")}, so no version {number}. '
            "Choose one of them, or none for the set as it is now."
        )
    return load_frozen(store, name, frozen[number - 1].sha)


def save(store: Store, audit: AuditSet) -> None:
    """If the name is taken, what was there is frozen first, so that no label is lost."""
    name = audit.name
    if not (0 < len(name) <= limits.NAME_CHARACTERS and name.isprintable()):
        raise InputError(f"Name the audit set with 1 to {limits.NAME_CHARACTERS} characters.")
    if exists(store, name):
        freeze(store, name)
    sheet = audit.sheet.version
    rows = [
        LabelRow(audit=name, rater=rater, item=item, value=label.value, note=label.note)
        for rater, done in audit.labels.items()
        for item, label in done.items()
    ]
    audits.put(
        store,
        AuditRow(name=name, sheet=sheet.sha, dimension=audit.sheet.dimension, run=audit.run),
        sheet,
        rows,
    )


def exists(store: Store, name: str) -> bool:
    return any(row.name == name for row in audits.every(store))


def freeze(store: Store, name: str) -> AuditSet:
    """Keeps the set with its labels under their hash. A later correction gives another hash."""
    audit = load(store, name)
    audits.freeze(store, name, audit.version)
    return audit


def join(store: Store, name: str) -> None:
    """Makes whoever has signed in a rater, in the place of a numbered one who has not begun."""

    def with_them() -> Version:
        audit, rater = load(store, name), actor.current().name
        raters = list(audit.sheet.raters)
        free = [each for each in raters if each in USUAL_RATERS and not audit.labels[each]]
        if rater not in raters:
            raters = [rater if each in free[:1] else each for each in raters] + [rater] * (not free)
        if len(raters) > limits.RATERS:
            raise InputError(f'"{name}" has its {limits.RATERS} raters. Choose another audit set.')
        return replace(audit.sheet, raters=tuple(raters)).version

    audits.change_sheet(store, name, with_them)


def give_labels(store: Store, name: str, rater: str, labels: Iterable[tuple[str, Label]]) -> None:
    rater = actor.own_name(rater)
    sheet = load_sheet(store, audits.get(store, name).sheet)
    if rater not in sheet.raters:
        raise InputError(
            f'"{rater}" is not a rater of "{name}". {suggest(rater, sheet.raters, "Raters")}'
        )
    items, scale, rows = {item.id for item in sheet.items}, sheet.scale, []
    for item, label in labels:
        if item not in items:
            raise InputError(
                f'"{name}" has no item "{item}". {suggest(item, sorted(items), "Items")}'
            )
        if label.value is not None and label.value not in range(
            int(scale.low), int(scale.high) + 1
        ):
            raise InputError(
                f"{label.value:g} is not on the scale {scale}. Give a whole number on it."
            )
        note = label.note[: limits.NOTE_CHARACTERS].encode(errors="replace").decode()
        rows.append(LabelRow(audit=name, rater=rater, item=item, value=label.value, note=note))
    audits.save_labels(store, rows)


@lru_cache(maxsize=8)
def load_sheet(store: Store, sha: str) -> Sheet:
    return _SHEET.validate_python(versions.document(store, sha))
