"""Edits in words."""

from collections.abc import Iterator, Sequence

from slicewatch.decision.ranking import worst_edits_first
from slicewatch.model.phrases import count, joined, listing, one_line
from slicewatch.model.release import Edit, EditKind

_OF_CASES: dict[EditKind, str] = {
    "removed": "removed",
    "archived": "archived",
    "renamed": "renamed",
    "reworded": "reworded",
    "expected": "given another expected answer",
    "checks": "given other checks",
    "retagged": "retagged",
    "unprotected": "no longer critical or replay",
}
_MOST_PARTS = 8


def what(edit: Edit) -> str:
    if edit.case:
        return _OF_CASES[edit.kind]
    return {"scorer": "scorer changed", "limit": "loosened"}.get(edit.kind, "changed")


def subject(edit: Edit) -> str:
    return f"{edit.subject} on {edit.slice}" if edit.slice else edit.subject


def sides(edit: Edit) -> tuple[str, str]:
    """Before and after, as a person would write them."""
    if edit.kind not in ("limit", "setting"):
        return edit.before, edit.after
    before, after = ("none" if v == "null" else v.strip('"') for v in (edit.before, edit.after))
    return before, after


def effect(edit: Edit) -> str:
    """What the case does without the edits, where that was measured."""
    if edit.baseline is None:
        return ""
    now = "unknown" if edit.candidate is None else f"{edit.candidate:.2f}"
    return f"{edit.baseline:.2f} → {now}"


def line(edit: Edit) -> str:
    before, after = (one_line(each, 120) for each in sides(edit))
    change = " → ".join(filter(None, (before, after)))
    return f"{one_line(subject(edit), 120)}, {what(edit)}: {change}".removesuffix(": ")


def summary(edits: Sequence[Edit]) -> str:
    parts = list(_parts(edits))
    more = len(parts) - _MOST_PARTS
    return joined([*parts[:_MOST_PARTS], f"{more:,} more"] if more > 1 else parts)


def caveat(edits: Sequence[Edit]) -> str:
    """What whoever accepts them should know, if anything."""
    if unpaired := sum(edit.kind in ("reworded", "renamed") for edit in edits):
        cases = count(unpaired, "reworded or renamed case")
        return f"Once accepted, {cases} will be compared with nothing until the next pin."
    return ""


def notes(edits: Sequence[Edit]) -> Iterator[str]:
    by_whom: dict[str | None, list[Edit]] = {}
    for edit in edits:
        by_whom.setdefault(edit.accepted_by, []).append(edit)
    for name, own in by_whom.items():
        accepted = f", and accepted by {name}" if name else ""
        yield f"Edited since the pin{accepted}: {summary(own)}."


def _parts(edits: Sequence[Edit]) -> Iterator[str]:
    cases: dict[EditKind, list[str]] = {}
    for edit in worst_edits_first(edits):
        if edit.case:
            cases.setdefault(edit.kind, []).append(edit.case)
        elif edit.kind == "scorer":
            yield f"the {edit.subject} scorer {'changed' if edit.after else 'removed'}"
        else:
            yield "{} {} → {}".format(subject(edit), *sides(edit))
    for kind, ids in cases.items():
        yield f"{count(len(ids), 'case')} {_OF_CASES[kind]} ({listing(ids, 5)})"
