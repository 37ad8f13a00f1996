"""Whether a candidate's answers are new to its judges, and what people said of both sides'.

Labels belong to answers and not to runs, so they hold for any release with those very answers.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from statistics import median

from slicewatch.decision.evidence import Evidence
from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import AuditSet, Item
from slicewatch.model.case import ALL
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.release import CaseChange, NewBy, ReserveDraw, SpotCheck
from slicewatch.model.run import Run, Sample, SampleKey
from slicewatch.runs.browse import SampleReader, get_run
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.grading import without_reasoning
from slicewatch.store import audit_sets, judges, releases, samples
from slicewatch.store.database import Store

SIDES = ("baseline", "candidate")
_PLAINLY_LONGER, _FEWEST_CHARACTERS = 1.5, 15


def sets_of(store: Store, dimension: str | None = None) -> list[AuditSet]:
    """Every spot check, newest first."""
    rows = (
        row for row in audit_sets.every(store) if row.run and dimension in (None, row.dimension)
    )
    return [
        audit_set.load(store, row.name)
        for row in rows
        if audit_set.load_sheet(store, row.sheet).is_spot_check
    ]


def of_runs(
    store: Store,
    runs: Sequence[str],
    graders: Graders,
    evidence: Evidence,
    notices: Sequence[JudgeNotice],
) -> list[SpotCheck]:
    """For each judged dimension that needs one, or has one. `runs` are the two sides'."""
    found = []
    for dimension in dict.fromkeys(each.dimension for each in notices):
        cases = evidence.now.pairs(dimension, evidence.slices.get(ALL, ())).keys()
        sets = [a for a in sets_of(store, dimension) if is_of(store, a, runs, cases)]
        models = {each.sha for each in graders.judges(dimension) if not each.spec.python}
        own = [each for each in notices if each.dimension == dimension]
        trusted = [each for each in own if each.sha in models and each.state == "trusted"]
        if not cases or not (sets or trusted):
            continue
        baseline, candidate = (get_run(store, run) for run in runs)
        then, now = (_usual_length(store, run, cases) for run in runs)
        new_by = _difference(baseline, candidate, then, now) if trusted else None
        shas = tuple(sorted(each.sha for each in own))
        check = SpotCheck(
            dimension=dimension,
            judges=shas,
            model=candidate.answering_model,
            length=now,
            new_by=new_by,
        )
        names = _names(candidate) - _names(baseline) or _names(candidate)
        if new_by and all(_was_tried_on(store, each, names, check) for each in trusted):
            check = replace(check, new_by=None)
        if sets:
            found.append(_labelled(store, check, sets, runs, graders))
        elif check.new_by and not _was_covered(store, check):
            found.append(check)
    return found


def is_of(store: Store, audit: AuditSet, runs: Sequence[str], cases: Collection[str]) -> bool:
    """Whether it holds these runs' answers to some of these cases, and no others."""
    keys = {item.sample[0] for item in audit.sheet.items if item.sample}
    if not keys or not keys <= set(cases):
        return False
    said = {side: _answers(store, run, keys) for side, run in zip(SIDES, runs, strict=True)}
    return all(
        item.sample and said[item.side].get(item.sample) == item.output
        for item in audit.sheet.items
    )


def with_labels(store: Store, draw: ReserveDraw, cases: Collection[str]) -> ReserveDraw:
    """`cases` are the drawn traces that no scorer can score. An error or a skip is in no list."""
    if not cases:
        return draw
    before, after = (_answers(store, side.run, cases) for side in (draw.baseline, draw.candidate))
    both = {key[0]: (before[key], after[key]) for key in sorted(before.keys() & after.keys())}
    alike = {case for case, (then, now) in both.items() if then.split() == now.split()}
    labels, skipped = {}, set()
    for audit in sets_of(store)[::-1]:
        for case, items in _by_case(audit).items():
            if tuple(each.output for each in items) != both.get(case) or not _is_done(audit, items):
                continue
            if values := _values(audit, items):
                dimension = audit.sheet.dimension
                labels[case, dimension] = CaseChange(
                    case=case, dimension=dimension, baseline=values[0], candidate=values[1]
                )
            else:
                skipped.add(case)
    differing = tuple(case for case in both if case not in alike and case not in skipped)
    return replace(
        draw, alike=tuple(sorted(alike)), differing=differing, labels=tuple(labels.values())
    )


def _labelled(
    store: Store, check: SpotCheck, sets: Sequence[AuditSet], runs: Sequence[str], graders: Graders
) -> SpotCheck:
    """A case that is in several sets counts by the first that has its labels."""
    drawn: dict[str, tuple[AuditSet, list[Item]]] = {}
    for audit in sets[::-1]:
        for case, items in _by_case(audit).items():
            if case not in drawn or not _values(*drawn[case]):
                drawn[case] = audit, items
    scored = [
        {
            (each.case, each.repeat): each
            for each in SampleReader(store, run, graders).of_cases(set(drawn))
        }
        for run in runs
    ]
    labels = []
    for case, (audit, items) in sorted(drawn.items()):
        if values := _values(audit, items):
            is_graded = graders.of(case)[check.dimension].is_graded
            then, now = (
                _score(side[item.sample or ("", 0)], check.dimension, is_graded=is_graded)
                for side, item in zip(scored, items, strict=True)
            )
            # On one and the same answer, two labels could differ only by a slip.
            is_same = items[0].as_answer(check.dimension) == items[1].as_answer(check.dimension)
            labels.append((0.0 if is_same else values[1] - values[0], now - then))
    waiting = [audit for audit, items in drawn.values() if not _is_done(audit, items)]
    return replace(
        check,
        audit_set=(waiting or sets)[0].name,
        labels=tuple(labels),
        waiting=len(waiting),
        skipped=len(drawn) - len(labels) - len(waiting),
    )


def _score(sample: Sample, dimension: str, *, is_graded: bool) -> float:
    return float((sample.scores if is_graded else sample.passes).get(dimension) or 0)


def _by_case(audit: AuditSet) -> dict[str, list[Item]]:
    """The baseline's item, then the candidate's. One whose partner was forgotten is left out."""
    found: dict[str, list[Item]] = {}
    for item in sorted(audit.sheet.items, key=lambda each: each.side):
        if item.sample:
            found.setdefault(item.sample[0], []).append(item)
    return {case: items for case, items in found.items() if len(items) == len(SIDES)}


def _is_done(audit: AuditSet, items: Sequence[Item]) -> bool:
    """One person's word on each is enough."""
    said = {item for done in audit.labels.values() for item in done}
    return not audit.sheet.model_labelled and all(item.id in said for item in items)


def _values(audit: AuditSet, items: Sequence[Item]) -> list[float] | None:
    given = [list(audit.values(item).values()) for item in items]
    if audit.sheet.model_labelled or not all(given):
        return None
    return [audit.sheet.scale.share(median(each)) for each in given]


def _answers(store: Store, run: str, cases: Collection[str]) -> dict[SampleKey, str]:
    return {
        (case, repeat): without_reasoning(output)
        for case, repeat, output in samples.answers_of(store, run, cases)
        if output is not None
    }


def _usual_length(store: Store, run: str, cases: Collection[str]) -> float:
    by_case = {case: len(output) for (case, _), output in _answers(store, run, cases).items()}
    return float(median(by_case.values() or [0]))


def _differ_plainly(one: float, other: float) -> bool:
    short, long = sorted((one, other))
    return long >= max(_PLAINLY_LONGER * short, short + _FEWEST_CHARACTERS)


def _difference(baseline: Run, candidate: Run, then: float, now: float) -> NewBy | None:
    are_both_served = baseline.served_models and candidate.served_models
    is_served_otherwise = are_both_served and baseline.served_models != candidate.served_models
    if is_served_otherwise or baseline.model != candidate.model:
        return "model"
    return "length" if _differ_plainly(then, now) else None


def _names(run: Run) -> set[str]:
    """All that people may have written in an audit set's `model` column."""
    file = [PurePath(run.model).stem] if run.provider == "recorded" else []
    written = run.model, f"{run.provider}/{run.model}", run.target, run.answering_model, *file
    return {each.casefold() for each in (*written, *run.served_models)}


def _was_tried_on(
    store: Store, notice: JudgeNotice, names: Collection[str], check: SpotCheck
) -> bool:
    """Whether the calibration behind a judge's trust had people's labels on such answers."""
    lengths = [
        len(item.output) for item in _calibrated_on(store, notice) if item.model.casefold() in names
    ]
    return bool(lengths) and (
        check.new_by == "model" or not _differ_plainly(median(lengths), check.length)
    )


def _calibrated_on(store: Store, notice: JudgeNotice) -> Iterator[Item]:
    for row in judges.calibrations(store, sha=notice.sha):
        if row.id == notice.calibration and not notice.model_labelled:
            audit = audit_set.load_frozen(
                store, row.document["audit_set"], row.document["audit_sha"]
            )
            yield from (item for item in audit.sheet.items if item.id in audit.settled)


def _was_covered(store: Store, check: SpotCheck) -> bool:
    """By the latest spot check that was finished on this model, at about this length."""
    checked = {each.run for each in sets_of(store, check.dimension)}
    for line in (each for each in releases.newest_first(store) if each.candidate_run in checked):
        for old in releases.decided(store, line.id).spot_checks:
            is_alike = (old.dimension, old.judges, old.model) == (
                check.dimension,
                check.judges,
                check.model,
            )
            if is_alike and old.state != "due" and not _differ_plainly(old.length, check.length):
                return old.state == "covered"
    return False
