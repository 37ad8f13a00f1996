"""What differs behind a manifest hash that moved."""

import difflib
import json
from typing import Any

from slicewatch.model.actor import reads
from slicewatch.model.phrases import clip
from slicewatch.model.release import Release, Side
from slicewatch.model.spec import flattened
from slicewatch.model.target import as_text, as_written
from slicewatch.store import versions
from slicewatch.store.database import Store

_MOST_CASES_SHOWN = 50


@reads
def diff_lines(store: Store, release: Release, part: str) -> list[str]:
    """Lines that start with "-" (baseline), "+" (candidate) or a space."""
    before, after = (_document(store, side, part) for side in (release.baseline, release.candidate))
    if part == "dataset":
        return _case_diff(store, before, after)
    if part == "prompt":
        old, new = (as_text(as_written(each)).split("\n") for each in (before, after))
        return text_diff(old, new)
    if part == "tools":
        before, after = (each | {"tools": _by_name(each)} for each in (before, after))
    return text_diff(_flatten(before), _flatten(after))


def text_diff(before: list[str], after: list[str]) -> list[str]:
    lines = list(difflib.unified_diff(before, after, n=4, lineterm=""))[3:]
    return [" …" if line.startswith("@@") else line for line in lines]


def _case_diff(store: Store, before: dict[str, str], after: dict[str, str]) -> list[str]:
    changed = sorted(case for case in before | after if before.get(case) != after.get(case))
    shown = changed[:_MOST_CASES_SHOWN]
    shas = [side[case] for case in shown for side in (before, after) if case in side]
    cases = versions.documents(store, shas)
    lines = []
    for case in shown:
        if case in before and case in after:
            old, new = _flatten(cases[before[case]]), _flatten(cases[after[case]])
            lines += [f" {case}", *(f"-  {clip(line, 300)}" for line in old if line not in new)]
            lines += [f"+  {clip(line, 300)}" for line in new if line not in old]
        else:
            lines.append(f"+{case} (added)" if case in after else f"-{case} (removed)")
    if len(changed) > len(shown):
        lines.append(f" … and {len(changed) - len(shown):,} more cases")
    return lines


def _document(store: Store, side: Side, part: str) -> Any:
    """One side may have no tools."""
    return versions.document(store, sha) if (sha := vars(side.manifest).get(part)) else {}


def _by_name(document: dict[str, Any]) -> dict[str, Any]:
    return {each["name"]: each for each in document.get("tools", ())}


def _flatten(document: Any) -> list[str]:
    return [
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in flattened(document).items()
    ]
