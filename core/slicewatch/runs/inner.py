"""The models and system prompts that an app used inside, which no file of its need show."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from slicewatch.model.transcript import CAPTURED, INSTRUCTING, words_of
from slicewatch.runs.browse import suite_of
from slicewatch.store import samples
from slicewatch.store.database import Store

_CASES_READ, _NEARLY_ALL = 60, 0.8
Details = Mapping[str, Any]


def inner_changes(store: Store, before: str, after: str) -> dict[str, tuple[list[str], list[str]]]:
    """For "model" and "prompt", if it moved: the lines that tell each side's."""
    ids = sorted(suite_of(store, before).by_id.keys() & suite_of(store, after).by_id.keys())
    ids = ids[:: max(1, len(ids) // _CASES_READ)]
    sides = [_first_answers(store, after, ids[:3])]
    if not any(sides[0].values()) and sides[0]:  # it is no app, so the rest need not be read
        return {}
    sides = [_first_answers(store, run, ids) for run in (before, after)]
    if not (both := [case for case in ids if all(side.get(case) for side in sides)]):
        return {}
    changes = {}
    for part, read in (("model", _models), ("prompt", _instructions)):
        then, now = (Counter(line for case in both for line in read(s[case])) for s in sides)
        # What differs from case to case is the input, and a rare model may not have had its turn.
        least = _NEARLY_ALL * len(both) if part == "prompt" else min(3, len(both))
        old, new = ([line for line, n in each.items() if n >= least] for each in (then, now))
        if any(line not in now for line in old) or any(line not in then for line in new):
            changes[part] = old, new
    return changes


def _first_answers(store: Store, run: str, cases: list[str]) -> dict[str, Details]:
    """Empty for one that nothing was captured of."""
    rows = samples.first_details(store, run, cases)
    return {case: details if CAPTURED in details else {} for case, details in rows}


def _models(details: Details) -> list[str]:
    return [f"inner model: {name}" for name in details.get("inner_models", ())]


def _instructions(details: Details) -> list[str]:
    texts = (words_of(turn) for turn in details[CAPTURED] if turn["role"] in INSTRUCTING)
    chunks = "\n".join(details.get("context", ()))
    lines = (line.strip() for text in texts for line in text.splitlines())
    return [f"inner prompt: {line}" for line in dict.fromkeys(lines) if line not in chunks]
