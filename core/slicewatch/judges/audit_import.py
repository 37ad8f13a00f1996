"""Brings a table into the store's audit sets, without losing what raters did meanwhile."""

from dataclasses import replace

from slicewatch.judges import audit_set
from slicewatch.model.audit_set import AuditSet
from slicewatch.model.phrases import count
from slicewatch.store import audit_sets
from slicewatch.store.database import Store


def keep(store: Store, audit: AuditSet, *, scale_given: bool = False) -> tuple[AuditSet, str]:
    """Under a name that is taken, it is the next version. Also says what that left behind."""
    old = audit_set.load(store, audit.name) if audit_set.exists(store, audit.name) else None
    if old and _is_a_copy(audit, old, scale_given):
        audit = _filled_in(audit, old)
    audit_set.save(store, audit)  # freezes the old one
    left_behind = _left_behind(audit, old, len(audit_sets.freezes(store, old.name))) if old else ""
    if any(audit.labels.values()):
        audit_set.freeze(store, audit.name)
    return audit, left_behind


def _is_a_copy(new: AuditSet, old: AuditSet, scale_given: bool) -> bool:
    """Whether its raters were asked the same. One rater's labels may not span the whole scale."""
    now, then = ({i.id: (i.input, i.output) for i in each.sheet.items} for each in (new, old))
    scale = old.sheet.scale
    values = [value for item in new.sheet.items for value in new.values(item).values()]
    is_open = not scale_given and not (values and new.sheet.scale.is_binary)
    fits = is_open and all(scale.low <= value <= scale.high for value in values)
    same_scale = fits or new.sheet.scale == scale
    return same_scale and (now, new.sheet.dimension) == (then, old.sheet.dimension)


def _filled_in(new: AuditSet, old: AuditSet) -> AuditSet:
    """A table holds neither the rubric nor the samples that its items were drawn from."""
    items = {item.id: item for item in new.sheet.items}
    labels = {rater: {**old.labels.get(rater, {}), **done} for rater, done in new.labels.items()}
    sheet = replace(
        old.sheet,
        raters=new.sheet.raters,
        items=tuple(
            replace(items[item.id], variables=item.variables, sample=item.sample)
            for item in old.sheet.items
        ),
        model_labelled=new.sheet.model_labelled
        or (old.sheet.model_labelled and labels != new.labels),
    )
    return replace(old, sheet=sheet, labels=labels)


def _left_behind(new: AuditSet, old: AuditSet, version: int) -> str:
    gone = sum(len(done.keys() - new.labels.get(r, {})) for r, done in old.labels.items())
    if not gone:
        return ""
    return (
        f'The table differs from "{old.name}" in items, raters or scale, so it took its place. '
        f"Version {version} keeps the {count(gone, 'label')} that it lacks. To go back, export "
        "that version and import it."
    )
