"""What was edited between two versions of a suite, and the suite without those edits."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from slicewatch.decision import limit_edits
from slicewatch.model.case import Case
from slicewatch.model.erasure import FORGOTTEN
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import clip, listing
from slicewatch.model.release import Acceptance, Edit, EditKind
from slicewatch.model.scorer import Scorer, Weighted
from slicewatch.model.suite import Suite
from slicewatch.scorers.graders import Bindings, Graders

_SHOWN_CHARACTERS = 500
_GONE: tuple[EditKind, ...] = ("removed", "archived", "renamed", "reworded")
#: The fields of a case that each of the other kinds of edit changes.
_FIELDS: dict[EditKind, tuple[str, ...]] = {
    "expected": ("expected", "rubric", "expectations"),
    "checks": ("scorer", "threshold", "checks"),
    "retagged": ("tags", "variant_of"),
    "unprotected": ("critical", "bucket"),
}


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
        return last[1] if last and not limit_edits.is_looser(edit, than=last[0]) else None

    found = [
        *limit_edits.loosened(pinned.settings, current.settings),
        *_scorer_edits(pinned.graders, current.graders),
        *_case_edits(pinned.graders, current.graders),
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
    settings = limit_edits.put_back(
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


def inputs_of(case: Case) -> tuple[object, ...]:
    return frozenset(case.variables.items()), case.context


def _agreed_limits(accepted: Sequence[Acceptance]) -> dict[limit_edits.Key, tuple[str, str]]:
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
    if then.is_protected and not now.is_protected:
        yield _edit("unprotected", then.id, "critical" if then.critical else "replay", "", None)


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
