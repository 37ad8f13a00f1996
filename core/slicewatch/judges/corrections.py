"""A judged run's scores as people would give them, from labels on a fair sample of its answers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from slicewatch._util.bulk import batches
from slicewatch.judges import audit_set, roster
from slicewatch.judges.audit_set import AuditSet, Item
from slicewatch.model.case import ALL
from slicewatch.model.judge import CorrectedScore, Correction
from slicewatch.model.run import SampleKey
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.grading import without_reasoning
from slicewatch.stats.sampling import corrected_share, could_be_random
from slicewatch.store import audit_sets, samples
from slicewatch.store.database import Store

FEWEST_LABELS = 30
_NEARLY_ALL = 0.95


class _Label(NamedTuple):
    case: str
    people: float
    judge: float
    weight: float


def of_run(store: Store, run: str, graders: Graders, dimension: str) -> Correction | None:
    rows = (r for r in audit_sets.every(store) if r.dimension == dimension and r.run in (run, None))
    sets = [each for row in rows if _may_correct(each := audit_set.load(store, row.name))]
    sampled = [(a, found) for a in sets if (found := _samples_of(store, run, graders, a))]
    if not sampled:
        return None
    scores = {
        (mark.case_id, mark.repeat): mark.value
        for mark in samples.marks(store, run)
        if mark.dimension == dimension
        and mark.value is not None
        and graders.made(mark.case_id, dimension, mark.ruler)
    }
    by_case = defaultdict(list)
    for (case, _), score in scores.items():
        by_case[case].append(score)
    means, slices = {case: fmean(each) for case, each in by_case.items()}, graders.suite.slices
    known = {each.sha: each for history in roster.versions(store).values() for each in history}
    versions = (known[each.sha] for each in graders.judges(dimension) if each.sha in known)
    tuned_on = set[str]().union(*(roster.tuned_on(store, each) for each in versions))
    for audit, keys in sorted(sampled, key=lambda each: -len(each[1])):
        labels = [
            _Label(
                key[0], audit.sheet.scale.share(audit.settled[item.id]), scores[key], item.weight
            )
            for item in audit.without(tuned_on).sheet.items
            if (key := keys.get(item.id)) and key in scores
        ]
        if len(labels) >= FEWEST_LABELS and (audit.run or _look_fair(labels, means, slices)):
            every = {name: _corrected(labels, means, cases) for name, cases in slices.items()}
            own = {name: each for name, each in every.items() if each}
            return Correction(**vars(own.pop(ALL)), audit_set=audit.name, slices=own)
    return None


def _may_correct(audit: AuditSet) -> bool:
    sheet = audit.sheet
    is_picked = sheet.is_spot_check or sheet.is_disputed or sheet.model_labelled
    return not is_picked and len(audit.settled) >= FEWEST_LABELS


def _samples_of(store: Store, run: str, graders: Graders, audit: AuditSet) -> dict[str, SampleKey]:
    """By labelled item. An imported set has none unless nearly all of it is of this run."""
    items = [each for each in audit.sheet.items if each.id in audit.settled]
    if audit.run:
        return {each.id: each.sample for each in items if each.sample}
    asking = {
        Item(id="", variables=dict(case.variables), output="").input.strip(): case.id
        for case in graders.suite.cases
    }
    cases = {each.id: asking[each.input.strip()] for each in items if each.input.strip() in asking}
    if len(cases) < _NEARLY_ALL * len(items):
        return {}
    answers = {
        (row.case_id, without_reasoning(row.output or "").strip()): (row.case_id, row.repeat)
        for ids in batches(set(cases.values()))
        for row in samples.of_cases(store, run, ids)
    }
    found = {
        e.id: key for e in items if (key := answers.get((cases.get(e.id, ""), e.output.strip())))
    }
    return found if len(found) >= _NEARLY_ALL * len(items) else {}


def _look_fair(
    labels: Sequence[_Label], means: Mapping[str, float], slices: Mapping[str, Sequence[str]]
) -> bool:
    """Answers that were picked for their scores or their slices show it there."""
    times = Counter(each.case for each in labels)
    if max(times.values()) > 1:
        return False
    weights = {each.case: each.weight for each in labels}
    members = [set(cases) for cases in slices.values() if FEWEST_LABELS <= len(cases) < len(means)]
    columns = [[*means.values()], *([case in each for case in means] for each in members)]
    return could_be_random(np.array(columns, float), np.array([weights.get(c, 0) for c in means]))


def _corrected(
    labels: Sequence[_Label], means: Mapping[str, float], cases: Sequence[str]
) -> CorrectedScore | None:
    inside = set(cases)
    if len(own := [each for each in labels if each.case in inside]) < FEWEST_LABELS:
        return None
    labelled, people, judged, weights = zip(*own, strict=True)
    # Oversampling leaves the other cases unlike the whole run, so then the labels stand alone.
    others = sorted((inside & means.keys()) - set(labelled)) if len(set(weights)) == 1 else []
    columns = people, judged, [means[case] for case in others], weights
    found = corrected_share(*(np.array(column, dtype=float) for column in columns))
    return CorrectedScore(value=found.value, interval=found.interval, labelled=len(own))
