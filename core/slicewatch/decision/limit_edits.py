"""Gate settings that were loosened."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from slicewatch.model.dimensions import SCORED_DIMENSIONS
from slicewatch.model.edit import Edit, EditKind
from slicewatch.model.gate_settings import FLOORS, LIMITS, GateSettings
from slicewatch.model.hashing import digest

#: A slice, or None for the whole suite, and a setting.
Key = tuple[str | None, str]
#: These change what a verdict rests on or does, and no limit.
_LOOSER_WHEN: dict[str, Callable[[Any, Any], bool]] = {
    "mode": lambda before, after: (before, after) == ("block", "warn"),
    "allow_uncalibrated": lambda before, after: after and not before,
    **dict.fromkeys(["repeats", "replay_days", "max_traces"], lambda before, after: after < before),
}


def changed(before: GateSettings, after: GateSettings) -> Iterator[Edit]:
    """Every limit that differs, either way. A slice is named only for a limit of its own."""
    for name in (None, *dict.fromkeys([*before.slices, *after.slices])):
        own = {
            setting
            for each in (before, after)
            if name in each.slices
            for setting, value in _written(each, name).items()
            if value is not None
        }
        then, now = _in_force(before, name), _in_force(after, name)
        for setting in then:
            if then[setting] != now[setting] and (name is None or setting in own):
                yield _edit("limit", name, setting, then[setting], now[setting])


def loosened(before: GateSettings, after: GateSettings) -> Iterator[Edit]:
    yield from (each for each in changed(before, after) if is_looser(each, than=each.before))
    for setting, is_looser_now in _LOOSER_WHEN.items():
        then, now = getattr(before, setting), getattr(after, setting)
        if is_looser_now(then, now):
            yield _edit("setting", None, setting, then, now)


def is_looser(edit: Edit, than: str) -> bool:
    return _slack(edit.subject, edit.after) > _slack(edit.subject, than)


def put_back(
    settings: GateSettings, edits: Iterable[Edit], agreed: Mapping[Key, str]
) -> GateSettings:
    """Each limit returns to the pin's value, or to a looser one that was agreed since."""
    whole = settings.model_dump()
    for edit in edits:
        values = edit.before, agreed.get((edit.slice, edit.subject), edit.before)
        value = max(values, key=lambda each: _slack(edit.subject, each))
        section = whole["slices"].setdefault(edit.slice, {}) if edit.slice else whole
        group, dot, name = edit.subject.rpartition(".")
        (section.setdefault(group, {}) if dot else section)[name] = json.loads(value)
    return GateSettings.model_validate(whole)


def _in_force(settings: GateSettings, name: str | None) -> dict[str, Any]:
    return {
        **{
            f"max_drop.{each}": settings.allowed_drop(name or "", each)
            for each in SCORED_DIMENSIONS
        },
        **{each: settings.limit(name or "", each) for each in LIMITS},
        "rule": settings.rule,
    }


def _written(settings: GateSettings, name: str) -> dict[str, Any]:
    own = settings.slices[name]
    drops = {f"max_drop.{each}": value for each, value in own.max_drop}
    return drops | {each: getattr(own, each) for each in LIMITS}


def _slack(setting: str, written: str) -> float:
    value = json.loads(written)
    if setting == "rule":
        return float(value == "test")
    return math.inf if value is None else -float(value) if setting in FLOORS else float(value)


def _edit(kind: EditKind, name: str | None, setting: str, before: Any, after: Any) -> Edit:
    return Edit(
        kind=kind,
        subject=setting,
        slice=name,
        before=json.dumps(before),
        after=json.dumps(after),
        sha=digest([name, setting, after])[:16],
    )
