"""An audit set: frozen samples, and the labels that raters have given them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from pydantic import TypeAdapter

from slicewatch.model import limits
from slicewatch.model.actor import for_anyone, for_raters, reads, writes
from slicewatch.model.audit_set import USUAL_RATERS, AuditSet, Label, Sheet
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import Version
from slicewatch.model.phrases import count, suggest
from slicewatch.store import audit_sets, versions
from slicewatch.store.database import Store
from slicewatch.store.schema.judges import AuditRow, LabelRow

_SHEET = TypeAdapter(Sheet)


@for_anyone
def load(store: Store, name: str) -> AuditSet:
    row = audit_sets.get(store, name)
    sheet = load_sheet(store, row.sheet)
    labels: dict[str, dict[str, Label]] = {rater: {} for rater in sheet.raters}
    for label in audit_sets.labels(store, name):
        labels[label.rater][label.item] = Label(label.value, label.note)
    return AuditSet(name, sheet, labels, row.run)


def load_frozen(store: Store, name: str, sha: str) -> AuditSet:
    frozen = versions.document(store, sha)
    labels = {
        rater: {item: Label(**label) for item, label in done.items()}
        for rater, done in frozen["labels"].items()
    }
    return AuditSet(name, load_sheet(store, frozen["sheet"]), labels)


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


@for_raters
def give_labels(store: Store, name: str, rater: str, labels: Iterable[tuple[str, Label]]) -> None:
    rater = store.actor.own_name(rater)
    sheet = load_sheet(store, audit_sets.get(store, name).sheet)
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
    audit_sets.save_labels(store, rows)


def load_sheet(store: Store, sha: str) -> Sheet:
    return _read_sheet(store, sha, versions.edition(store))


@lru_cache(maxsize=8)
def _read_sheet(store: Store, sha: str, _edition: str) -> Sheet:
    return _SHEET.validate_python(versions.document(store, sha))
