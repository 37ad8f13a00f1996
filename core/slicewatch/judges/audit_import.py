"""Brings a table into the store's audit sets, without losing what raters did meanwhile."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from slicewatch.disk.tables.table import Row, Table
from slicewatch.disk.tables.write import unguard
from slicewatch.judges import audit_set, audit_table
from slicewatch.judges.audit_set import AuditSet, Item, RaterLabel
from slicewatch.model import limits
from slicewatch.model.errors import EditConflict, InputError
from slicewatch.model.hashing import Version
from slicewatch.model.phrases import count, listing
from slicewatch.model.redaction import Redaction
from slicewatch.store import audit_sets, door
from slicewatch.store.database import Store
from slicewatch.store.door import Door
from slicewatch.store.schema.judges import LabelRow
from slicewatch.store.suites import metric_names

_TEXTS = ("variables", "output", "other", "expected", "context", "messages")


@dataclass(frozen=True, kw_only=True)
class Choices:
    name: str
    dimension: str
    scale: str | None = None
    rubric: str | None = None
    model_labelled: bool = False
    #: Whether the table's label wins where the set has another.
    overwrite: bool = True
    mask: bool = True


@dataclass(frozen=True)
class LabelChange:
    rater: str
    item: str
    before: RaterLabel | None
    after: RaterLabel


@dataclass(frozen=True)
class AuditImport:
    """What importing would do. Nothing is stored until `carry_out`."""

    audit: AuditSet
    old: AuditSet | None = None
    #: Why the table can't be merged into the set of its name, and so takes its place.
    replaces_since: str | None = None
    changes: tuple[LabelChange, ...] = ()
    #: Where the table and the set have different labels, whichever wins.
    conflicts: tuple[LabelChange, ...] = ()
    #: The columns that mean nothing to an audit set.
    ignored: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        left_out = f" These columns are left out: {listing(self.ignored)}." * bool(self.ignored)
        return self._outcome + left_out

    @property
    def _outcome(self) -> str:
        sheet, old = self.audit.sheet, self.old
        labels = count(sum(map(len, (old or self.audit).labels.values())), "label")
        if old is None:
            whole = f"{count(len(sheet.items), 'item')} and {labels} on a scale of {sheet.scale}"
            return f'"{self.audit.name}" is new, with {whole}.'
        if self.replaces_since:
            return (
                f'The table takes the place of "{old.name}", since {self.replaces_since}. Its '
                f"{labels} stay only in a frozen version, which can be exported."
            )
        new = sum(each.before is None for each in self.changes)
        gains = (
            count(len(sheet.items) - len(old.sheet.items), "item"),
            count(len(sheet.raters) - len(old.sheet.raters), "rater"),
        )
        return (
            f'"{old.name}" gains {", ".join(gains)} and {count(new, "label")}. Labels that '
            f"change: {len(self.changes) - new:,}. Everything else stays."
        )

    @property
    def loses_something(self) -> bool:
        return bool(self.replaces_since) or any(each.before for each in self.changes)

    def carry_out(self, store: Store) -> AuditSet:
        name, old = self.audit.name, self.old
        if old is None or self.replaces_since:
            audit_set.save(store, self.audit)  # freezes the old one
        else:
            self._merge(store, old)
        has_labels = any(self.audit.labels.values())
        return audit_set.freeze(store, name) if has_labels else audit_set.load(store, name)

    def _merge(self, store: Store, old: AuditSet) -> None:
        """Only the labels that change are written, so those given meanwhile stay."""
        if any(each.before for each in self.changes):
            audit_set.freeze(store, old.name)

        def sheet() -> Version:
            if audit_sets.get(store, old.name).sheet != old.sheet.version.sha:
                raise EditConflict(f'"{old.name}" was changed meanwhile. Look again.')
            return self.audit.sheet.version

        rows = [
            LabelRow(audit=old.name, rater=each.rater, item=each.item, **vars(each.after))
            for each in self.changes
        ]
        audit_sets.change_sheet(store, old.name, sheet, rows)


def plan(
    store: Store | None, table: Table, mapping: Mapping[str, str], asked: Choices
) -> AuditImport:
    table, name = audit_table.renamed(table, mapping), asked.name.strip()
    audit_set.check_name(name)
    old = audit_set.load(store, name) if store and audit_set.exists(store, name) else None
    new = audit_table.read_audit(
        _with_known_texts(table, old) if old else table,
        name,
        audit_set.dimension_named(asked.dimension, metric_names(store) if store else ()),
        scale=asked.scale,
        model_labelled=asked.model_labelled,
    )
    new = _let_in(new, old, Redaction(asked.mask), door.of(store))
    if old is None or (objection := _objection(new, old, scale_given=bool(asked.scale))):
        found = AuditImport(new, old, objection if old else None)
    else:
        found = _merged(new, old, overwrite=asked.overwrite)
    found = replace(found, ignored=tuple(audit_table.unused_columns(table)))
    if rubric := (asked.rubric or "").strip():
        worded = replace(found.audit, sheet=replace(found.audit.sheet, rubric=rubric))
        return replace(found, audit=worded)
    return found


def set_it_came_from(store: Store, table: Table) -> str | None:
    """The one that has all its rows, by their ids and any answers that it repeats."""
    answers = [r.cells.get("output", r.cells.get("output_a")) for r in table.rows]
    for row in audit_sets.every(store):
        outputs = {i.id: i.output for i in audit_set.load_sheet(store, row.sheet).items}
        if all(
            each.word("id") in outputs
            and (said is None or _is_same(said, outputs[each.word("id")]))
            for each, said in zip(table.rows, answers, strict=True)
        ):
            return row.name
    return None


def _let_in(new: AuditSet, old: AuditSet | None, redaction: Redaction, barring: Door) -> AuditSet:
    """Without what was forgotten, and redacted as traces are, but for what the set has already."""
    known = {item.id: vars(item) for item in old.sheet.items} if old else {}
    items = tuple(
        replace(item, **{name: clean(getattr(item, name)) for name in _TEXTS})
        for item in new.sheet.items
        if not (barring and barring.bars(vars(item)))
        for clean in [replace(redaction, own=partial(known.get, item.id))]
    )
    if not items:
        raise InputError("Every row of this table holds something that was forgotten.")
    ids = {item.id for item in items}
    labels = {
        rater: {item: label for item, label in done.items() if item in ids}
        for rater, done in new.labels.items()
    }
    return replace(new, sheet=replace(new.sheet, items=items), labels=labels)


def _with_known_texts(table: Table, old: AuditSet) -> Table:
    """One rater's column needs only the ids beside it."""
    names = ("input", *audit_table.answer_columns(old.sheet.dimension))
    if "id" not in table.columns or {*names} <= {*table.columns}:
        return table
    texts = {
        i.id: dict(zip(names, (i.input, i.output, i.other), strict=False)) for i in old.sheet.items
    }
    rows = [Row(r.source, r.number, texts.get(r.word("id"), {}) | r.cells) for r in table.rows]
    return Table(table.source, list(dict.fromkeys([*table.columns, *names])), rows)


def _objection(new: AuditSet, old: AuditSet, *, scale_given: bool) -> str | None:
    """None if its raters were asked the same. One rater's labels may not span the whole scale."""
    if new.sheet.dimension != old.sheet.dimension:
        return f"it is of {new.sheet.dimension}, not {old.sheet.dimension}"
    then = {item.id: item for item in old.sheet.items}
    shared = [(item, then[item.id]) for item in new.sheet.items if item.id in then]
    if not shared:
        return "they have no id in common"
    for now, was in shared:
        if not all(
            _is_same(getattr(now, n), getattr(was, n)) for n in ("input", "output", "other")
        ):
            return f'the item "{now.id}" has another input or output'
    scale = old.sheet.scale
    values = [value for item in new.sheet.items for value in new.values(item).values()]
    is_open = not scale_given and not (values and new.sheet.scale.is_binary and scale.low > 0)
    fits = is_open and all(scale.low <= value <= scale.high for value in values)
    return (
        None if fits or new.sheet.scale == scale else f"its scale is {new.sheet.scale}, not {scale}"
    )


def _merged(new: AuditSet, old: AuditSet, *, overwrite: bool) -> AuditImport:
    items = {item.id: item for item in old.sheet.items}
    items |= {i.id: _updated(items[i.id], i) if i.id in items else i for i in new.sheet.items}
    raters = tuple(dict.fromkeys([*old.sheet.raters, *new.sheet.raters]))
    if len(raters) > limits.RATERS or len(items) > limits.AUDIT_ITEMS:
        raise InputError(
            f"An audit set has at most {limits.RATERS} raters and {limits.AUDIT_ITEMS:,} items. "
            "Import this table under another name."
        )
    differing = list(_differences(new, old))
    conflicts = tuple(each for each in differing if each.before)
    changes = tuple(each for each in differing if overwrite or not each.before)
    labels = {rater: dict(old.labels.get(rater, {})) for rater in raters}
    for each in changes:
        labels[each.rater][each.item] = each.after
    # The mark goes only when people's labels stand in the place of all of a model's.
    is_all_new = all(done.keys() <= new.labels.get(r, {}).keys() for r, done in old.labels.items())
    still_by_model = old.sheet.model_labelled and not (is_all_new and overwrite and changes)
    by_model = new.sheet.model_labelled or still_by_model
    sheet = replace(old.sheet, raters=raters, items=tuple(items.values()), model_labelled=by_model)
    return AuditImport(replace(old, sheet=sheet, labels=labels), old, None, changes, conflicts)


def _differences(new: AuditSet, old: AuditSet) -> Iterator[LabelChange]:
    for rater, done in new.labels.items():
        for item, label in done.items():
            before = old.labels.get(rater, {}).get(item)
            keeps_note = before and (not label.note or _is_same(label.note, before.note))
            after = replace(label, note=before.note) if before and keeps_note else label
            if after != before:
                yield LabelChange(rater, item, before, after)


def _updated(old: Item, new: Item) -> Item:
    """A cell that is empty or missing changes nothing."""
    texts = {
        name: text
        for name in ("expected", "rubric", "model")
        if (text := getattr(new, name)) and not _is_same(text, getattr(old, name))
    }
    is_same_context = not new.context or _is_same("".join(new.context), "".join(old.context))
    return replace(
        old,
        **texts,
        context=old.context if is_same_context else new.context,
        slices=old.slices if set(new.slices) <= set(old.slices) else new.slices,
        weight=old.weight
        if new.weight == 1 or math.isclose(new.weight, old.weight)
        else new.weight,
        recorded=old.recorded
        | {k: v for k, v in new.recorded.items() if v or k not in old.recorded},
    )


def _is_same(one: str, other: str) -> bool:
    """A spreadsheet keeps the apostrophe that guards a formula, and has its own line ends."""
    return unguard(one).split() == unguard(other).split()
