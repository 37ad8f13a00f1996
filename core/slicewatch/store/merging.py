"""Brings the changes of a suite's file into a version that was edited in the store."""

from collections.abc import Mapping
from typing import TypeVar

from slicewatch.model.messages import warn
from slicewatch.model.suite import Suite

_Part = TypeVar("_Part")


def merged(edited: Suite, old_file: Suite, new_file: Suite) -> Suite:
    """Setting by setting and case by case. Where both changed, the edit stands."""
    sides = edited, old_file, new_file
    definition = edited.definition.model_copy(update=_merged(*(dict(s.definition) for s in sides)))
    cases = _merged(*(each.by_id for each in sides))
    archived = [case for case in edited.archived if case.id not in cases]
    for case in list(cases.values()):
        if objection := definition.objection(case):
            archived.append(cases.pop(case.id))
            warn("case_archived", suite=edited.name, case=case.id, objection=objection)
    return Suite(definition, tuple(cases.values()), tuple(archived))


def _merged(
    edited: Mapping[str, _Part], old: Mapping[str, _Part], new: Mapping[str, _Part]
) -> dict[str, _Part]:
    sides = {key: new if edited.get(key) == old.get(key) else edited for key in {**edited, **new}}
    return {key: side[key] for key, side in sides.items() if key in side}
