"""The combinations of old and new model, prompt and retrieval that can still be run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from slicewatch.model.errors import InputError
from slicewatch.model.hashing import SYSTEM_PARTS, moved_between, system_of
from slicewatch.model.phrases import joined
from slicewatch.model.target import parse_target
from slicewatch.runs.browse import suite_of
from slicewatch.runs.plan import Plan, SuiteSource
from slicewatch.scorers.graders import Bindings
from slicewatch.stats.shapley import Combination, orders
from slicewatch.store import providers, versions
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow
from slicewatch.targets.model import ModelSpec

#: The cause of a change when no input that reaches the answers moved.
UNSEEN = "unseen"
_LABELS = ("version", "weights")


@dataclass(frozen=True)
class Crossing:
    #: Each is one input, or several joined by "+". A combination names those that are new.
    inputs: tuple[str, ...]
    plans: Mapping[Combination, Plan]
    notes: tuple[str, ...]


def cross(
    store: Store, baseline: RunRow, candidate: RunRow, cases: Collection[str], repeats: int
) -> Crossing:
    """Keeps the inputs as far apart as the combinations that can be run allow."""
    moved = moved_between(*(system_of(each.manifest) for each in (baseline, candidate)))
    runnable: dict[frozenset[str], Plan] = {}
    obstacles: dict[str, None] = {}
    for size in range(1, len(moved) if cases else 0):
        for new in map(frozenset, combinations(moved, size)):
            try:
                plan = _combined(store, baseline, candidate, new, set(moved))
                runnable[new] = replace(
                    plan, only=tuple(cases), repeats=1 if plan.spec.deterministic else repeats
                )
            except InputError as obstacle:
                obstacles[str(obstacle)] = None
    known = {frozenset(), frozenset(moved), *runnable}
    for inputs in _groupings(moved):
        named = {each: _parts(each) for each in _subsets(inputs) if _parts(each) in known}
        if paths := orders(inputs, named):
            break
    needed = {step for path in paths for step in path[1:-1]}
    notes = [f"The {joined(each.split('+'))} can't be separated." for each in inputs if "+" in each]
    if len(inputs) > 1 and obstacles and not notes:
        notes.append(
            "Not every combination can be run, so a loss that takes two inputs together goes to "
            "the one that was moved last."
        )
    return Crossing(
        tuple(inputs) or (UNSEEN,),
        {step: runnable[named[step]] for step in sorted(needed, key=sorted)},
        (*notes, *obstacles),
    )


def _groupings(moved: Sequence[str]) -> list[list[str]]:
    """From all apart to all together."""
    one_apart = [
        ["+".join(each for each in moved if each != apart), apart]
        for apart in ("prompt", "tools", "retrieval", "model")
        if apart in moved and len(moved) > 2
    ]
    return [list(moved), *one_apart, ["+".join(moved)]]


def _subsets(inputs: Sequence[str]) -> list[Combination]:
    return [frozenset(s) for size in range(len(inputs) + 1) for s in combinations(inputs, size)]


def _parts(combination: Combination) -> frozenset[str]:
    return frozenset(part for each in combination for part in each.split("+"))


def _combined(
    store: Store, baseline: RunRow, candidate: RunRow, new: frozenset[str], moved: set[str]
) -> Plan:
    """Raises InputError with the reason if a call could not give this combination's answers."""
    source = {
        part: candidate if part in new or part not in moved else baseline for part in SYSTEM_PARTS
    }
    owner = source["model"]
    if owner.plan.is_foreign:
        raise InputError("The baseline came from a file, so its model can't be called.")
    if baseline.plan.user != candidate.plan.user:
        raise InputError("The two sides talked with different users.")
    if owner is baseline and _only_labels_differ(store, baseline, candidate):
        raise InputError("The old model had the new one's address, so it can't be called.")
    spec = parse_target(
        owner.plan.target
        | {"prompt": versions.document(store, source["prompt"].manifest["prompt"])}
        | {"retrieval": source["retrieval"].plan.target.get("retrieval")}
        | (_tools_of(store, source["tools"], owner) if "tools" in moved else {})
    )
    suite = suite_of(store, candidate.id)
    env = providers.env(store, Path(candidate.folder))
    target = spec.open(env)
    bindings = Bindings.from_document(candidate.plan.scorers)
    concurrency = spec.concurrency or target.usual_concurrency
    plan = Plan(SuiteSource(suite, env), owner.target, spec, target, 1, concurrency, bindings)
    if not target.is_live:
        raise InputError("Recorded outputs can't be asked anything new.")
    if lost := [p for p in SYSTEM_PARTS if plan.manifest.get(p) != source[p].manifest.get(p)]:
        raise InputError(f"The files of the {joined(lost)} have changed since they were run.")
    if source["prompt"] is not owner and "prompt" in moved and not isinstance(spec, ModelSpec):
        raise InputError("An app or a function is not sent the prompt, so none can be tried on it.")
    if not {*spec.variables()} <= {*suite.variables, "context"}:
        raise InputError("The old prompt uses a variable that the cases no longer have.")
    if source["retrieval"] is not owner and "retrieval" in moved and not target.takes_retrieval:
        raise InputError(
            'Only a Python function with a "retrieval" parameter can be given another retrieval.'
        )
    return plan


def _tools_of(store: Store, run: RunRow, owner: RunRow) -> dict[str, Any]:
    """The definitions as they were, since their file may have been edited in place."""
    if "model" not in owner.plan.target:
        raise InputError("Only a model can be given other tools.")
    stored = versions.document(store, sha) if (sha := run.manifest.get("tools")) else {}
    return {"tools": stored.get("tools"), "call_tool": run.plan.target.get("call_tool")}


def _only_labels_differ(store: Store, *sides: RunRow) -> bool:
    old, new = (versions.document(store, side.manifest["model"]) for side in sides)
    return all(old.get(key) == new.get(key) for key in (old | new).keys() - set(_LABELS))
