"""Gate settings that were loosened."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from slicewatch.model.dimensions import BUILT_IN_SCORES, in_order
from slicewatch.model.gate_settings import FLOORS, LIMITS, GateSettings
from slicewatch.model.hashing import digest
from slicewatch.model.release import Edit, EditKind
from slicewatch.model.spec import flattened

#: A slice, or None for the whole suite, and a setting.
Key = tuple[str | None, str]
_STRICTEST_FIRST = {"rule": ("threshold", "test"), "churn": ("block", "hold", "allow")}
#: These change what a verdict rests on or does, and no limit.
_LOOSER_WHEN: dict[str, Callable[[Any, Any], bool]] = {
    "mode": lambda before, after: (before, after) == ("block", "warn"),
    "allow_uncalibrated": lambda before, after: after and not before,
    "repeats": lambda before, after: "auto" not in (before, after) and after < before,
    **dict.fromkeys(["replay_days", "max_traces"], lambda before, after: after < before),
}


def changed(before: GateSettings, after: GateSettings) -> Iterator[Edit]:
    """Every limit that differs, either way. A slice is named only for a limit of its own."""
    dimensions = in_order([*BUILT_IN_SCORES, *before.named_metrics(), *after.named_metrics()])
    for name in (None, *dict.fromkeys([*before.slices, *after.slices])):
        own = {
            setting
            for each in (before, after)
            if name in each.slices
            for setting, value in _written(each, name).items()
            if value is not None
        }
        then, now = (_in_force(each, name, dimensions) for each in (before, after))
        # Unless it is written, a total drop only follows max_drop, which is listed already.
        unwritten = {
            f"max_total_drop.{each}"
            for each in dimensions
            if all(side.written_total_drop(name or "", each) is None for side in (before, after))
        }
        for setting in (each for each in then if each not in unwritten):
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


def _in_force(settings: GateSettings, name: str | None, dimensions: list[str]) -> dict[str, Any]:
    return {
        **{f"max_drop.{each}": settings.allowed_drop(name or "", each) for each in dimensions},
        **{
            f"max_total_drop.{each}": settings.allowed_total_drop(name or "", each)
            for each in dimensions
        },
        "churn": settings.on_churn(name or ""),
        **{each: settings.limit(name or "", each) for each in LIMITS},
        "rule": settings.rule,
    }


def _written(settings: GateSettings, name: str) -> dict[str, Any]:
    own = settings.slices[name]
    return flattened(own.model_dump())


def _slack(setting: str, written: str) -> float:
    value = json.loads(written)
    if setting in _STRICTEST_FIRST:
        return _STRICTEST_FIRST[setting].index(value)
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
