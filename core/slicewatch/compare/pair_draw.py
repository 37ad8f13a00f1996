"""Draws an audit set of pairs from a comparison."""

import random
from collections.abc import Sequence
from itertools import combinations

from slicewatch.compare.drawing import cases_of
from slicewatch.compare.preferences import first_answers, whole_entries
from slicewatch.judges import audit_draw, audit_set
from slicewatch.judges.audit_set import USUAL_RATERS, AuditSet, Item, Sheet
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.errors import InputError
from slicewatch.model.judge import PAIR_SCALE
from slicewatch.runs.browse import suite_of
from slicewatch.store import comparisons
from slicewatch.store.database import Store


def draw(
    store: Store,
    comparison_id: str,
    name: str,
    *,
    raters: Sequence[str] = USUAL_RATERS,
    size: int = audit_draw.USUAL_SIZE,
    scale: str | None = None,
    rubric: str | None = None,
    seed: int = 0,
) -> AuditSet:
    """Every case gives a pair before any gives two. No item says whose answers it has."""
    audit_set.check_is_new(store, name)
    names = audit_draw.checked_raters(raters, size)
    if scale:
        raise InputError("A pair is labelled a, b or tie. Leave out the scale.")
    comparison, chance = comparisons.get(store, comparison_id), random.Random(seed)
    suite, cases = suite_of(store, comparison.entries[0].run), cases_of(store, comparison)
    runs = [comparison.entries[at].run for at in whole_entries(store, comparison)]
    said = [first_answers(store, run, suite, cases) for run in runs]
    pool = []
    for case in cases:
        pairs = list(
            combinations(dict.fromkeys(each[case].text for each in said if case in each), 2)
        )
        chance.shuffle(pairs)
        pool += [
            (nth, chance.random(), case, chance.sample(pair, 2)) for nth, pair in enumerate(pairs)
        ]
    if not pool:
        raise InputError("No two entries give different answers to a case, so there is no pair.")
    drawn = sorted(sorted(pool)[:size], key=lambda each: each[1])
    items = tuple(
        Item(
            id=f"pair-{number}",
            variables=dict(case.variables),
            output=a,
            other=b,
            expected=case.expected,
            rubric=case.rubric,
            context=case.context,
            slices=suite.slices_of(case)[1:],
        )
        for number, (_, _, case_id, (a, b)) in enumerate(drawn, start=1)
        for case in [suite.by_id[case_id]]
    )
    asked = rubric or audit_set.usual_rubric(PREFERENCE, PAIR_SCALE)
    sheet = Sheet(dimension=PREFERENCE, scale=PAIR_SCALE, rubric=asked, raters=names, items=items)
    audit_set.save(store, audit := AuditSet(name.strip(), sheet, {rater: {} for rater in names}))
    return audit
