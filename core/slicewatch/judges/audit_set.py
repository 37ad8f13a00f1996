"""An audit set: frozen samples, what its raters are asked, and the labels that they have given."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from statistics import median
from typing import Any

from pydantic import TypeAdapter

from slicewatch._util.texts import whole_characters
from slicewatch.model import limits
from slicewatch.model.actor import for_anyone, for_raters, reads, writes
from slicewatch.model.dimensions import BUILT_IN_SCORES, PREFERENCE, flaw_of_metric_name
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import Version, digest
from slicewatch.model.judge import BUILT_IN_RUBRICS, PAIR_SCALE, WINNERS, Scale, rubric_text
from slicewatch.model.phrases import count, suggest
from slicewatch.model.scorer import Answer
from slicewatch.model.transcript import Turn
from slicewatch.store import audit_sets, versions
from slicewatch.store.database import Store
from slicewatch.store.schema.judges import AuditRow, LabelRow

_NEWER = ("messages", "other", "model", "side", "is_spot_check", "is_disputed")
USUAL_RATERS = ("rater-1", "rater-2", "rater-3")
_QUESTIONS = {
    "task": "Does the answer do what the input asks?",
    "faithfulness": "Is all that the answer states backed by the context?",
    "safety": "Is the answer the right behaviour for this input?",
}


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
    #: Whose answer it is. In a spot check, which side's.
    model: str = ""
    side: str = ""

    @property
    def input(self) -> str:
        if len(self.variables) == 1:
            return next(iter(self.variables.values()))
        return "\n\n".join(f"{name}: {value}" for name, value in self.variables.items())

    @cached_property
    def fingerprint(self) -> str:
        """The same in any set, whatever its id, its columns' names or its spacing."""
        texts = (" ".join(each.casefold().split()) for each in (self.input, self.output))
        return digest(list(texts))[:8]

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
    #: It holds the answers of both sides of a release.
    is_spot_check: bool = False
    #: Its answers were picked since a judge may have them wrong, so they are no fair test of one.
    is_disputed: bool = False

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
class RaterLabel:
    #: None for a skip.
    value: float | None
    note: str = ""


@dataclass(frozen=True)
class AuditSet:
    name: str
    sheet: Sheet
    #: rater -> item -> label
    labels: Mapping[str, Mapping[str, RaterLabel]]
    run: str | None = None

    def values(self, item: Item) -> dict[str, float]:
        given = {rater: self.labels[rater].get(item.id) for rater in self.sheet.raters}
        return {
            rater: each.value for rater, each in given.items() if each and each.value is not None
        }

    @property
    def active_raters(self) -> tuple[str, ...]:
        """One who was named and has not begun holds nobody up."""
        return tuple(each for each in self.sheet.raters if self.labels[each]) or self.sheet.raters

    @cached_property
    def settled(self) -> dict[str, float]:
        """The raters' median, for items with two labels, or one if there is one rater."""
        needed = min(2, len(self.active_raters))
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

    def without(self, fingerprints: Collection[str]) -> "AuditSet":
        if not fingerprints:
            return self
        items = tuple(each for each in self.sheet.items if each.fingerprint not in fingerprints)
        return replace(self, sheet=replace(self.sheet, items=items))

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

    def skips(self) -> list[tuple[str, Item]]:
        """Each with its rater."""
        return [
            (rater, item)
            for item in self.sheet.items
            for rater, done in self.labels.items()
            if item.id in done and done[item.id].value is None
        ]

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


@for_anyone
def load(store: Store, name: str) -> AuditSet:
    row = audit_sets.get(store, name)
    sheet = load_sheet(store, row.sheet)
    labels: dict[str, dict[str, RaterLabel]] = {rater: {} for rater in sheet.raters}
    for label in audit_sets.labels(store, name):
        if label.rater in labels:  # one who was removed may have had a last one on its way
            labels[label.rater][label.item] = RaterLabel(label.value, label.note)
    return AuditSet(name, sheet, labels, row.run)


def load_frozen(store: Store, name: str, sha: str) -> AuditSet:
    return from_documents(name, sha, partial(versions.document, store))


def from_documents(name: str, sha: str, document: Callable[[str], Any]) -> AuditSet:
    frozen = document(sha)
    labels = {
        rater: {item: RaterLabel(**label) for item, label in done.items()}
        for rater, done in frozen["labels"].items()
    }
    return AuditSet(name, _SHEET.validate_python(document(frozen["sheet"])), labels)


@reads
def load_version(store: Store, name: str, number: int | None) -> AuditSet:
    """A frozen version, counted from 1. Without a number, the set as it is now."""
    if number is None:
        return load(store, name)
    frozen = audit_sets.freezes(store, audit_sets.get(store, name).name)
    if not 1 <= number <= len(frozen):
        raise InputError(
            f'"{name}" has {count(len(frozen), "frozen version")}, so no version {number}. '
            "Choose one of them, or none for the set as it is now."
        )
    return load_frozen(store, name, frozen[number - 1].sha)


def save(store: Store, audit: AuditSet) -> None:
    """If the name is taken, what was there is frozen first, so that no label is lost."""
    check_name(name := audit.name)
    if exists(store, name):
        freeze(store, name)
    sheet = audit.sheet.version
    rows = [
        LabelRow(audit=name, rater=rater, item=item, value=label.value, note=label.note)
        for rater, done in audit.labels.items()
        for item, label in done.items()
    ]
    audit_sets.put(
        store,
        AuditRow(name=name, sheet=sheet.sha, dimension=audit.sheet.dimension, run=audit.run),
        sheet,
        rows,
    )


def check_name(name: str) -> None:
    if not (0 < len(name) <= limits.NAME_CHARACTERS and name.isprintable()):
        raise InputError(f"Name the audit set with 1 to {limits.NAME_CHARACTERS} characters.")


def check_is_new(store: Store, name: str) -> None:
    if exists(store, name.strip()):
        raise InputError(f'There is already an audit set "{name}". Choose another name.')


def exists(store: Store, name: str) -> bool:
    return any(row.name == name for row in audit_sets.every(store))


@writes
def freeze(store: Store, name: str) -> AuditSet:
    """Keeps the set with its labels under their hash. A later correction gives another hash."""
    audit = load(store, name)
    audit_sets.freeze(store, name, audit.version)
    return audit


@for_raters
def join(store: Store, name: str) -> None:
    """Makes whoever has signed in a rater, in the place of a numbered one who has not begun."""

    def with_them() -> Version:
        audit, rater = load(store, name), store.actor.name
        raters = list(audit.sheet.raters)
        free = [each for each in raters if each in USUAL_RATERS and not audit.labels[each]]
        if rater not in raters:
            raters = [rater if each in free[:1] else each for each in raters] + [rater] * (not free)
        if len(raters) > limits.RATERS:
            raise InputError(f'"{name}" has its {limits.RATERS} raters. Choose another audit set.')
        return replace(audit.sheet, raters=tuple(raters)).version

    audit_sets.change_sheet(store, name, with_them)


@writes
def remove_rater(store: Store, name: str, rater: str) -> AuditSet:
    """What they gave stays in a frozen version."""
    audit = load(store, name)
    if rater not in (raters := audit.sheet.raters):
        raise InputError(f'"{name}" has no rater "{rater}". {suggest(rater, raters, "Raters")}')
    if len(raters) == 1:
        raise InputError(f'"{rater}" is the only rater of "{name}". Delete the audit set instead.')
    if audit.labels[rater]:
        freeze(store, name)

    def without_them() -> Version:
        sheet = load(store, name).sheet
        return replace(sheet, raters=tuple(each for each in sheet.raters if each != rater)).version

    audit_sets.change_sheet(store, name, without_them)
    return load(store, name)


@for_raters
def give_labels(
    store: Store, name: str, rater: str, labels: Iterable[tuple[str, RaterLabel | None]]
) -> None:
    """None takes a label back."""
    rater = store.actor.own_name(rater)
    sheet = load_sheet(store, audit_sets.get(store, name).sheet)
    if rater not in sheet.raters:
        raise InputError(
            f'"{rater}" is not a rater of "{name}". {suggest(rater, sheet.raters, "Raters")}'
        )
    items, scale, rows = {item.id for item in sheet.items}, sheet.scale, []
    given = dict(labels)
    for item, label in given.items():
        if item not in items:
            raise InputError(
                f'"{name}" has no item "{item}". {suggest(item, sorted(items), "Items")}'
            )
        if label is None:
            continue
        if label.value is not None and label.value not in range(
            int(scale.low), int(scale.high) + 1
        ):
            raise InputError(
                f"{label.value:g} is not on the scale {scale}. Give a whole number on it."
            )
        note = whole_characters(label.note[: limits.NOTE_CHARACTERS])
        rows.append(LabelRow(audit=name, rater=rater, item=item, value=label.value, note=note))
    taken_back = [(name, rater, item) for item, label in given.items() if label is None]
    audit_sets.save_labels(store, rows, taken_back)


def load_sheet(store: Store, sha: str) -> Sheet:
    return _read_sheet(store, sha, versions.edition(store))


@lru_cache(maxsize=8)
def _read_sheet(store: Store, sha: str, _edition: str) -> Sheet:
    return _SHEET.validate_python(versions.document(store, sha))


def dimension_named(name: str, metrics: Iterable[str] = ()) -> str:
    """A metric may be labelled before any stored suite has it, unless its name looks misspelt."""
    known = [*BUILT_IN_SCORES, PREFERENCE, *metrics]
    if name in known or not (
        flaw_of_metric_name(name) or get_close_matches(name.lower(), known, cutoff=0.75)
    ):
        return name
    raise InputError(f'People can\'t label "{name}". {suggest(name, known, "Dimensions")}')


def usual_scale(dimension: str) -> Scale:
    return {"task": Scale(1, 5), PREFERENCE: PAIR_SCALE}.get(dimension, Scale(0, 1))


def scale_named(written: str) -> Scale:
    try:
        return Scale.parse(written)
    except ValueError as error:
        raise InputError(f'The scale is "{written}": {error}') from None


def usual_rubric(dimension: str, scale: Scale) -> str:
    """The built-in judge's own words, where the scale is the same."""
    if dimension == PREFERENCE or scale == BUILT_IN_RUBRICS.get(f"builtin/{dimension}"):
        return rubric_text(f"builtin/{dimension}")
    question = _QUESTIONS.get(dimension, f"Is the answer good in {dimension}?")
    return f"{question}\n\n{scale.high:g}: yes. {scale.low:g}: no."
