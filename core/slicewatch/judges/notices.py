"""The state, noise floor and corrected score of each judge behind a run."""

from dataclasses import replace

from slicewatch.model.judge import JudgeNotice
from slicewatch.model.run import Run
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.store import runs
from slicewatch.store.database import Store


def with_judges(store: Store, run: Run) -> Run:
    judged = Bindings.from_document(runs.get(store, run.run).plan.scorers).judges()
    return replace(run, judges=judges_of_run(store, run.run)) if judged else run


def judges_of_run(
    store: Store, run: str, graders: Graders | None = None
) -> tuple[JudgeNotice, ...]:
    from slicewatch.judges import corrections, roster

    graders = graders or graders_of(store, run)
    notices = []
    for dimension in graders.suite.definition.dimensions:
        used = graders.judges(dimension)
        corrected = corrections.of_run(store, run, graders, dimension) if used else None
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
