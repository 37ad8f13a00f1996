"""The state, noise floor and corrected score of each judge behind a run."""

from dataclasses import replace

from slicewatch.model.judge import Correction, JudgeNotice
from slicewatch.model.run import Run
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.stats.estimates import mean
from slicewatch.store import audit_sets, runs, samples
from slicewatch.store.database import Store

_FEWEST_LABELS_TO_CORRECT = 30


def with_judges(store: Store, run: Run) -> Run:
    judged = Bindings.from_document(runs.get(store, run.run).plan.scorers).judges()
    return replace(run, judges=judges_of_run(store, run.run)) if judged else run


def judges_of_run(
    store: Store, run: str, graders: Graders | None = None
) -> tuple[JudgeNotice, ...]:
    from slicewatch.judges import roster

    graders = graders or graders_of(store, run)
    notices = []
    for dimension in graders.suite.definition.dimensions:
        used = graders.judges(dimension)
        corrected = _correction(store, run, graders, dimension) if used else None
        for judge in used:
            found = roster.trust_in(store, judge.sha, dimension)
            basis = found.basis
            notices.append(
                JudgeNotice(
                    judge=judge.name,
                    sha=judge.sha,
                    dimension=dimension,
                    state=found.state,
                    calibration=basis.calibration if basis else None,
                    audit_set=basis.audit_set if basis else None,
                    model_labelled=bool(basis and basis.model_labelled),
                    noise_floor=basis.noise_floor if basis else None,
                    corrected=corrected,
                )
            )
    return tuple(notices)


def _correction(store: Store, run: str, graders: Graders, dimension: str) -> Correction | None:
    """Only a set that was drawn from this run is a random sample of it."""
    import numpy as np

    from slicewatch.judges import audit_set
    from slicewatch.stats.sampling import corrected_mean

    rows = [row for row in audit_sets.every(store) if (row.run, row.dimension) == (run, dimension)]
    drawn = [a for row in rows if not (a := audit_set.load(store, row.name)).sheet.is_spot_check]
    if not drawn:
        return None
    audit = max(drawn, key=lambda each: len(each.settled))
    scores = {
        (mark.case_id, mark.repeat): mark.value
        for mark in samples.marks(store, run)
        if mark.dimension == dimension
        and mark.value is not None
        and graders.made(mark.case_id, dimension, mark.ruler)
    }
    labelled = [
        (
            item.sample[0],
            audit.sheet.scale.share(audit.settled[item.id]),
            scores[item.sample],
            item.weight,
        )
        for item in audit.sheet.items
        if item.sample and item.sample in scores and item.id in audit.settled
    ]
    if len(labelled) < _FEWEST_LABELS_TO_CORRECT:
        return None
    cases, labels, judged, weights = zip(*labelled, strict=True)
    by_case: dict[str, list[float]] = {}
    for (case, _), score in scores.items():
        by_case.setdefault(case, []).append(score)
    # Oversampling leaves the other cases unlike the whole run, so then the labels stand alone.
    others = sorted(by_case.keys() - set(cases)) if len(set(weights)) == 1 else []
    unlabelled = [mean(by_case[case]) for case in others]
    found = corrected_mean(
        *(np.array(column, dtype=float) for column in (labels, judged, unlabelled, weights))
    )
    return Correction(
        value=found.value, interval=found.interval, labelled=len(cases), audit_set=audit.name
    )
