"""Brings a suite file's changes and the store's own edits together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from slicewatch.model.case import Case
from slicewatch.model.messages import warn
from slicewatch.model.suite import Suite

#: The fields of a case that hold a cell for each of their keys.
_OF_SEVERAL_CELLS = ("variables", "tags", "expectations")
WHOLE_ROW = "its row"


def merged(edited: Suite, old_file: Suite, new_file: Suite) -> Suite:
    """Setting by setting and cell by cell. Where both changed, the edit stands."""
    sides = edited, old_file, new_file
    definition = edited.definition.model_copy(update=_merged(*(dict(s.definition) for s in sides)))
    cases = _merged(*(each.by_id for each in sides))
    archived = [case for case in edited.archived if case.id not in cases]
    for case in list(cases.values()):
        if objection := definition.objection(case):
            archived.append(cases.pop(case.id))
            warn("case_archived", suite=edited.name, case=case.id, objection=objection)
    reserve = _merged(*({case.id: case for case in each.reserve} for each in sides))
    return Suite(definition, tuple(cases.values()), tuple(archived), tuple(reserve.values()))


def overruled(both: Suite, old_file: Suite, new_file: Suite) -> Iterator[list[str]]:
    """Each case and cell of which the file's change did not come into `both`."""
    for case in old_file.by_id | new_file.by_id:
        old, new, kept = (each.by_id.get(case) for each in (old_file, new_file, both))
        if old != new:
            changed = set(differing_cells(old, new))
            lost = differing_cells(new, kept)
            yield from (
                [case, each] for each in lost if each in changed or WHOLE_ROW in (each, *changed)
            )


def differing_cells(one: Case | None, other: Case | None) -> list[str]:
    if one is None or other is None:
        return [WHOLE_ROW] * (one is not other)
    first, second = _cells(one), _cells(other)
    return [name for name in first | second if first.get(name) != second.get(name)]


def _cells(case: Case) -> dict[str, Any]:
    fields = case.document()
    several = {f"{of}.{k}": v for of in _OF_SEVERAL_CELLS for k, v in fields.pop(of, {}).items()}
    return fields | several


def _merged(
    edited: Mapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key in {**edited, **new}:
        sides = edited.get(key), old.get(key), new.get(key)
        if sides[0] == sides[1]:
            found |= {key: new[key]} if key in new else {}
        elif all(isinstance(each, Case) for each in sides):
            found[key] = _merged_case(edited[key], old[key], new[key])
        elif key in edited:
            found[key] = edited[key]
    return found


def _merged_case(*sides: Case) -> Case:
    whole = _merged(*({n: getattr(case, n) for n in case.__dataclass_fields__} for case in sides))
    several: dict[str, Any] = {
        name: _merged(*(getattr(case, name) for case in sides)) for name in _OF_SEVERAL_CELLS
    }
    several["tags"] = dict(sorted(several["tags"].items()))
    return replace(sides[0], **whole | several)
