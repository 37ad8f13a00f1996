"""The edits to a suite since its pin, and the suite as it would be without them."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from slicewatch.model.case import Case
from slicewatch.model.dimensions import BUILT_IN_SCORES, in_order
from slicewatch.model.edit import Acceptance, Edit, EditKind
from slicewatch.model.erasure import FORGOTTEN
from slicewatch.model.gate_settings import (
    FLOORS,
    LIMITS,
    UNTESTED_REPEATS,
    USUAL_UNSEEN_DROP,
    GateSettings,
    Layer,
)
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import clip, count, joined, listing
from slicewatch.model.scorer import Scorer, Weighted
from slicewatch.model.spec import flattened
from slicewatch.model.suite import Suite
from slicewatch.scorers.graders import Bindings, Graders

#: A slice, or None for the whole suite, and a setting.
LimitKey = tuple[str | None, str]
_STRICTEST_FIRST: dict[str, tuple[object, ...]] = {
    "rule": ("threshold", "test"),
    "churn": ("block", "hold", "settle", "allow"),
    "mode": ("block", "warn"),
    "usual_limits": (True, False),
    "allow_uncalibrated": (False, True),
    "live_tools": (False, True),
}
#: Settings of the whole suite, of which less means less evidence.
_AMOUNTS = ("repeats", "replay_days", "max_traces")
_OF_THE_SUITE = (
    "rule",
    "mode",
    "usual_limits",
    "allow_uncalibrated",
    "live_tools",
    "seed",
    *_AMOUNTS,
)
_SHOWN_CHARACTERS = 500
_GONE: tuple[EditKind, ...] = ("removed", "archived", "renamed", "reworded")
#: The fields of a case that each of the other kinds of edit changes.
_FIELDS: dict[EditKind, tuple[str, ...]] = {
    "expected": ("expected", "rubric", "expectations"),
    "checks": ("scorer", "threshold", "checks"),
    "retagged": ("tags", "variant_of"),
    "unprotected": ("critical", "bucket"),
    "temperature": ("temperature",),
}


def changed_limits(before: GateSettings, after: GateSettings) -> Iterator[Edit]:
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
                yield _limit_edit(name, setting, then[setting], now[setting])


def _loosened(before: GateSettings, after: GateSettings) -> Iterator[Edit]:
    return (each for each in changed_limits(before, after) if _is_looser(each, than=each.before))


def _is_looser(edit: Edit, than: str) -> bool:
    if edit.subject == "seed":  # any other one is another try
        return edit.after != than
    return _slack(edit.subject, edit.after) > _slack(edit.subject, than)


def _with_limits_put_back(
    settings: GateSettings, edits: Iterable[Edit], agreed: Mapping[LimitKey, str]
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
        "max_unseen_drop": settings.limit(name or "", "max_unseen_drop"),
        **{each: getattr(settings, each) for each in _OF_THE_SUITE},
    }


def _written(settings: GateSettings, name: str) -> dict[str, Any]:
    own = settings.slices[name]
    return flattened(own.model_dump())


def _slack(setting: str, written: str) -> float:
    value = json.loads(written)
    if setting in _STRICTEST_FIRST:
        return _STRICTEST_FIRST[setting].index(value)
    if setting in _AMOUNTS:
        return -float(UNTESTED_REPEATS if value == "auto" else value)
    if setting == "max_unseen_drop" and value is None:
        return USUAL_UNSEEN_DROP
    return math.inf if value is None else -float(value) if setting in FLOORS else float(value)


def _limit_edit(name: str | None, setting: str, before: Any, after: Any) -> Edit:
    return Edit(
        kind="limit",
        subject=setting,
        slice=name,
        before=json.dumps(before),
        after=json.dumps(after),
        sha=digest([name, setting, after])[:16],
    )


@dataclass(frozen=True)
class Terms:
    """What a candidate is held to."""

    graders: Graders
    settings: GateSettings

    @property
    def suite(self) -> Suite:
        return self.graders.suite


def edits_between(pinned: Terms, current: Terms, accepted: Sequence[Acceptance]) -> list[Edit]:
    """`accepted` is oldest first. New cases, new scorers and titles are no edits."""
    names = {edit.sha: each.name for each in accepted for edit in each.edits}
    agreed = _agreed_limits(accepted)

    def accepted_by(edit: Edit) -> str | None:
        if edit.kind != "limit":
            return names.get(edit.sha)
        last = agreed.get((edit.slice, edit.subject))
        return last[1] if last and not _is_looser(edit, than=last[0]) else None

    found = [
        *_loosened(pinned.settings, current.settings),
        *_scorer_edits(pinned.graders, current.graders),
        *_case_edits(pinned.graders, current.graders),
        *_reserve_edits(pinned.suite, current.suite),
    ]
    forgotten = (
        replace(_edit("removed", case, FORGOTTEN, "", None), accepted_by=name)
        for case, name in pinned.suite.forgotten.items()
    )
    return [*(replace(edit, accepted_by=accepted_by(edit)) for edit in found), *forgotten]


def without_open_edits(
    pinned: Terms, current: Terms, edits: Sequence[Edit], accepted: Sequence[Acceptance]
) -> Terms:
    """The pin's cases, with only those edits that were accepted."""
    undone = {(edit.kind, edit.subject) for edit in edits if edit.is_open}
    kinds = {kind for kind, _ in undone}
    old, new = pinned.suite.definition, current.suite.definition
    scoring = {name: each for name, each in old.scoring.items() if ("scorer", name) in undone}
    settings = _with_limits_put_back(
        current.settings,
        (edit for edit in edits if edit.is_open and edit.kind == "limit"),
        {key: value for key, (value, _) in _agreed_limits(accepted).items()},
    )
    definition = new.with_scoring(new.scoring | scoring).model_copy(
        update={
            "length_tag": old.length_tag if "retagged" in kinds else new.length_tag,
            "gate": settings,
        }
    )
    twins = {edit.subject: edit.after for edit in edits if edit.kind == "renamed"}
    successors = {
        case: current.suite.by_id.get(twins.get(case, case)) for case in pinned.suite.by_id
    }
    cases = (_put_back(case, successors[case.id], undone) for case in pinned.suite.cases)
    then, now = pinned.graders.bindings.document(), current.graders.bindings.document()
    bindings = now | then if kinds & {"scorer", "checks"} else then | now
    suite = Suite(definition, tuple({case.id: case for case in cases if case}.values()))
    return Terms(Graders(suite, Bindings.from_document(bindings)), settings)


def cannot_be_undone(edit: Edit, layer: Layer, *, needs_reserve: bool) -> bool:
    """Whether it changed what this gate asked, so that no second decision can do without it."""
    if edit.kind != "limit":
        return edit.kind == "reserve" and needs_reserve
    if edit.subject in ("replay_days", "max_traces", "live_tools"):
        return layer == "replay"
    is_drawn_by_seed = layer == "replay" or needs_reserve
    return edit.subject == "repeats" or (edit.subject == "seed" and is_drawn_by_seed)


def inputs_of(case: Case) -> tuple[object, ...]:
    return frozenset(case.variables.items()), case.context


def _agreed_limits(accepted: Sequence[Acceptance]) -> dict[LimitKey, tuple[str, str]]:
    """Each limit's latest value, and who agreed to it."""
    return {
        (edit.slice, edit.subject): (edit.after, each.name)
        for each in accepted
        for edit in each.edits
        if edit.kind == "limit"
    }


def _put_back(pinned: Case, case: Case | None, undone: set[tuple[EditKind, str]]) -> Case | None:
    if any((kind, pinned.id) in undone for kind in _GONE):
        return pinned
    if case is None:
        return None
    names = [name for kind, own in _FIELDS.items() if (kind, pinned.id) in undone for name in own]
    return replace(case, **{name: getattr(pinned, name) for name in names}) if names else case


def _scorer_edits(pinned: Graders, current: Graders) -> Iterator[Edit]:
    for dimension, old in pinned.suite.definition.scoring.items():
        new = current.suite.definition.scorer_of(dimension)
        state = new and current.bindings.of(new).sha
        if pinned.bindings.of(old).sha != state:
            yield _edit("scorer", dimension, *_told_apart([old], [new] if new else []), state)


def _case_edits(pinned: Graders, current: Graders) -> Iterator[Edit]:
    old, new = pinned.suite, current.suite
    if old is new and pinned.bindings.document() == current.bindings.document():
        return
    archived = {case.id for case in new.archived}
    added = {inputs_of(case): case.id for case in new.cases if case.id not in old.by_id}
    for then in old.cases:
        now = new.by_id.get(then.id)
        if now is None:
            twin = added.get(inputs_of(then), "")
            kind: EditKind = "archived" if then.id in archived else "renamed" if twin else "removed"
            now = new.by_id[twin] if kind == "renamed" else None
            yield _edit(kind, then.id, *((then.id, twin, twin) if now else (then.text, "", None)))
        elif not now.asks_the_same_as(then):
            state = [dict(now.variables), now.context]
            yield _edit("reworded", then.id, *_differing(then, now, _asked), state)
        if now:
            yield from _edits_in_place(then, now, pinned, current)


def _edits_in_place(then: Case, now: Case, pinned: Graders, current: Graders) -> Iterator[Edit]:
    wanted = partial(_wanted, pinned.suite.definition.dimensions)
    if wanted(then) != wanted(now):
        yield _edit("expected", then.id, *_differing(then, now, wanted), wanted(now))
    if then.has_own_scoring or now.has_own_scoring:
        sides = (pinned, then), (current, now)
        metrics = pinned.suite.definition.metrics
        own = ["task", *(name for name in metrics if isinstance(metrics[name], Weighted))]
        old, new = (
            [check for name in own for check in each.suite.definition.checks(case, name)]
            for each, case in sides
        )
        state = [current.bindings.of(check).sha for check in new]
        if [pinned.bindings.of(check).sha for check in old] != state:
            yield _edit("checks", then.id, *_told_apart(old, new), state)
    before, after = pinned.suite.tag_slices_of(then)[1:], current.suite.tag_slices_of(now)[1:]
    if then.variant_of != now.variant_of:  # a variant is counted in fewer slices
        before, after = (
            (*own, f"a variant of {case.variant_of or 'none'}")
            for own, case in ((before, then), (after, now))
        )
    if set(before) != set(after):
        yield _edit("retagged", then.id, listing(before), listing(after), sorted(after))
    if then.temperature != now.temperature:
        written = ("none" if c.temperature is None else f"{c.temperature:g}" for c in (then, now))
        yield _edit("temperature", then.id, next(written), next(written), now.temperature)
    if then.is_protected and not now.is_protected:
        yield _edit("unprotected", then.id, "critical" if then.critical else "replay", "", None)


def _reserve_edits(old: Suite, new: Suite) -> Iterator[Edit]:
    """One edit for all of it. A case that became a golden one is still asked."""
    now = {case.id: case for case in (*new.reserve, *new.cases)} if old.reserve else {}
    changed = {
        case.id: now[case.id].version.sha if case.id in now else None
        for case in old.reserve
        if now.get(case.id) != case
    }
    lost_traces = old.definition.reserve.traces and not new.definition.reserve.traces
    parts = [f"{count(len(changed), 'case')} removed or changed ({listing(changed, 3)})"]
    if said := parts * bool(changed) + ["no traces"] * lost_traces:
        yield _edit("reserve", "reserve", "as pinned", joined(said), [changed, lost_traces])


def _asked(case: Case) -> dict[str, str]:
    return {**case.variables, "context": "\n\n".join(case.context)}


def _wanted(dimensions: Sequence[str], case: Case) -> dict[str, str]:
    """What a metric that the pin lacks expects is new, and no edit."""
    own = (name for name in dimensions if name.lower() in case.expectations)
    of_metrics = {f"expected:{name}": case.expected_in(name) for name in own}
    return {"expected": case.expected, "rubric": case.rubric} | of_metrics


def _differing(then: Case, now: Case, read: Callable[[Case], dict[str, str]]) -> tuple[str, str]:
    old, new = read(then), read(now)
    names = [name for name in old | new if old.get(name) != new.get(name)]
    before, after = ("; ".join(f"{n}: {each.get(n, '')}" for n in names) for each in (old, new))
    return before, after


def _told_apart(old: Sequence[Scorer], new: Sequence[Scorer]) -> tuple[str, str]:
    before, after = (
        ", ".join(json.dumps(check.document(), ensure_ascii=False) for check in each)
        for each in (old, new)
    )
    return before, "the same, with other code, model or rubric" if before == after else after


def _edit(kind: EditKind, subject: str, before: str, after: str, state: Any) -> Edit:
    # A case is gone in the same way, whether it was removed or archived.
    of_kind = "removed" if kind == "archived" else kind
    return Edit(
        kind=kind,
        subject=subject,
        before=clip(before, _SHOWN_CHARACTERS),
        after=clip(after, _SHOWN_CHARACTERS),
        sha=digest([of_kind, subject, state])[:16],
    )
