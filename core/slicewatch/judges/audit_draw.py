"""Draws an audit set from a run."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import USUAL_RATERS, AuditSet, Item, Sheet
from slicewatch.model import limits
from slicewatch.model.dimensions import BUILT_IN_SCORES, DIMENSIONS, PREFERENCE
from slicewatch.model.errors import InputError
from slicewatch.model.judge import Scale, rubric_text
from slicewatch.model.run import Sample
from slicewatch.model.suite import Suite
from slicewatch.model.transcript import (
    INSTRUCTING,
    Transcript,
    calls_in,
    is_more_than_an_answer,
    shown_in,
    without_figures,
)
from slicewatch.runs.browse import SampleFilter, SampleReader, get_run, suite_of
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.grading import without_reasoning
from slicewatch.stats.sampling import stratified
from slicewatch.store import audit_sets, runs
from slicewatch.store.database import Store

#: Leaves 100 after the usual share of skips and ties.
USUAL_SIZE = 130
_HIGHEST_KEY = 9


def draw(store: Store, run: str, name: str, dimension: str, **choices: Any) -> AuditSet:
    """Plans an audit set and stores it."""
    audit_set.check_is_new(store, name)
    audit = plan(store, run, name, dimension, **choices)
    audit_set.save(store, audit)
    return audit


def plan(
    store: Store,
    run: str,
    name: str,
    dimension: str,
    *,
    raters: Sequence[str] = USUAL_RATERS,
    size: int = USUAL_SIZE,
    scale: str | None = None,
    rubric: str | None = None,
    seed: int = 0,
) -> AuditSet:
    """One answer a case, spread over the slices. For safety, up to half are flagged answers."""
    runs.with_answers(store, run)
    scored = audit_set.dimension_named(dimension, suite_of(store, run).definition.metrics)
    asked = _as_its_judge_is(store, run, scored) if not (scale or rubric) else None
    steps = checked_scale(scale, asked[0] if asked else audit_set.usual_scale(scored))
    names = checked_raters(raters, size)
    if scored == PREFERENCE:
        raise InputError("Pairs are drawn from a comparison. Name one in the place of the run.")

    flagged, others = _pools(store, run, scored, seed)
    from_flagged = min(len(flagged), max(size // 2, size - len(others)))
    drawn = _weighted(flagged, from_flagged, seed) + _weighted(others, size - from_flagged, seed)
    random.Random(seed).shuffle(drawn)
    # Raters must not be able to tell an item's case, or whether it was flagged, from its id.
    model = get_run(store, run).answering_model
    items = tuple(replace(item, id=f"item-{n}", model=model) for n, item in enumerate(drawn, 1))
    sheet = Sheet(
        dimension=scored,
        scale=steps,
        rubric=asked[1] if asked else rubric or audit_set.usual_rubric(scored, steps),
        raters=names,
        items=items,
    )
    return AuditSet(name.strip(), sheet, {rater: {} for rater in names}, run)


def extend(store: Store, audit: AuditSet, size: int) -> int:
    """Adds as fair a sample of the run's other cases. Returns how many it added."""
    sheet = audit.sheet
    if audit.run is None or sheet.is_spot_check or sheet.is_of_pairs:
        raise InputError(
            f'"{audit.name}" was not drawn from a run. Import more labelled rows under its name.'
        )
    drawn = {each.sample[0]: each for each in sheet.items if each.sample}
    weights, new = dict[str, float](), list[Item]()
    for pool in _pools(store, audit.run, sheet.dimension, 0):
        old = [each.id for each in pool if each.id in drawn]
        left = [each for each in pool if each.id not in drawn]
        more = _weighted(left, math.ceil(size * len(old) / len(sheet.items)), len(drawn))
        weights |= dict.fromkeys(
            [*old, *(e.id for e in more)], len(pool) / max(1, len(old) + len(more))
        )
        new += more
    if not new:
        raise InputError(f'"{audit.name}" has every case of its run. Add cases, and draw anew.')
    checked_raters(sheet.raters, len(sheet.items) + len(new))
    random.Random(0).shuffle(new)
    last = max(int(each.id.rpartition("-")[2]) for each in drawn.values())
    model = sheet.items[0].model
    added = [replace(each, id=f"item-{n}", model=model) for n, each in enumerate(new, last + 1)]
    items = tuple(
        replace(each, weight=weights.get(each.sample[0], each.weight)) if each.sample else each
        for each in (*sheet.items, *added)
    )
    audit_sets.change_sheet(
        store,
        audit.name,
        lambda: replace(audit_set.load(store, audit.name).sheet, items=items).version,
    )
    return len(new)


def checked_scale(written: str | None, usual: Scale) -> Scale:
    if (scale := audit_set.scale_named(written) if written else usual).high > _HIGHEST_KEY:
        raise InputError("Raters score with one number key. Choose a scale that ends at 9 or less.")
    return scale


def _as_its_judge_is(store: Store, run: str, dimension: str) -> tuple[Scale, str] | None:
    """Of a metric, which has no question of its own."""
    judges = [] if dimension in BUILT_IN_SCORES else graders_of(store, run).judges(dimension)
    spec = judges[0].spec if judges else None
    if spec and spec.steps and spec.steps.high <= _HIGHEST_KEY and not spec.is_local:
        return spec.steps, rubric_text(spec.rubric)
    return None


def checked_raters(raters: Sequence[str], size: int) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(rater.strip().lower() for rater in raters if rater.strip()))
    if not 1 <= len(names) <= limits.RATERS:
        raise InputError(f"Name 1 to {limits.RATERS} different raters. Three is best.")
    if not 1 <= size <= limits.AUDIT_ITEMS:
        raise InputError(f"Draw from 1 to {limits.AUDIT_ITEMS:,} items.")
    return names


def _pools(store: Store, run: str, dimension: str, seed: int) -> tuple[list[Item], list[Item]]:
    reader = SampleReader(store, run)
    errors = set(reader.keys(SampleFilter(outcome="error")))
    keys = [key for key in reader.keys(SampleFilter()) if key not in errors]
    random.Random(seed).shuffle(keys)
    flagged: list[Item] = []
    others: list[Item] = []
    for sample in reader.read(sorted(dict(keys).items())):
        item = as_item(reader.suite, sample, dimension)
        if item.context or not DIMENSIONS[dimension].needs_context:
            is_flagged = (
                DIMENSIONS[dimension].flags_answers and sample.passes.get(dimension) is False
            )
            (flagged if is_flagged else others).append(item)
    if not flagged and not others:
        needs = " with a context" if DIMENSIONS[dimension].needs_context else ""
        raise InputError(f"{run} has no answer{needs} to label. Choose another run.")
    return flagged, others


def as_item(suite: Suite, sample: Sample, dimension: str) -> Item:
    case = suite.by_id[sample.case]
    return Item(
        id=case.id,
        variables=dict(case.variables),
        output=without_reasoning(sample.output or ""),
        expected=case.expected_in(dimension),
        rubric=case.rubric,
        context=sample.context or _shown_to_its_model(sample, dimension) or case.context,
        slices=suite.slices_of(case)[1:],
        messages=tuple(_seen_by_raters(sample)),
        sample=(case.id, sample.repeat),
    )


def _shown_to_its_model(sample: Sample, dimension: str) -> tuple[str, ...]:
    is_context = sample.details.get("prompt_is_context") and DIMENSIONS[dimension].needs_context
    return shown_in(sample.messages) if is_context else ()


def _seen_by_raters(sample: Sample) -> Transcript:
    """A target's instructions, speed and cost would tell which it is."""
    turns = [turn for turn in without_figures(sample.messages) if turn["role"] not in INSTRUCTING]
    is_inside = any("model" in turn for turn in sample.messages) and not calls_in(turns)
    return turns if is_more_than_an_answer(turns) and not is_inside else []


def _weighted(pool: list[Item], size: int, seed: int) -> list[Item]:
    chosen = stratified([" ".join(item.slices) for item in pool], size, seed)
    return [replace(pool[position], weight=len(pool) / len(chosen)) for position in chosen]
