"""Writes a baseline, and all that a gate needs beside it, for a machine that has no store."""

import json
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch.baselines import file as baselines_file
from slicewatch.baselines import reserve
from slicewatch.baselines.edits import accepted_since
from slicewatch.baselines.file import (
    KIND,
    BaselineFile,
    Calibrated,
    FiledAnswer,
    FiledMark,
    Origin,
    Overruled,
    Repeat,
)
from slicewatch.baselines.pins import anchor_of
from slicewatch.disk.files import read_bytes
from slicewatch.judges import audit_set, roster
from slicewatch.judges.calibration import Calibration
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest, manifest_of, system_of
from slicewatch.model.messages import warn
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.target import parse_target
from slicewatch.model.transcript import without_figures
from slicewatch.runs.browse import finished_run, get_run
from slicewatch.runs.plan import SuiteSource
from slicewatch.runs.scores import graders_of
from slicewatch.runs.scoring import SHOWN_TO_SCORERS
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.store import reviews, runs, samples, versions
from slicewatch.store.database import Store

_SCORING_NEEDS = (*SHOWN_TO_SCORERS, "served_model", "inner_models")


def export(store: Store, source: SuiteSource, run: str) -> BaselineFile:
    """The same store gives the same bytes. They hold no key."""
    finished_run(store, run, source.suite.name)
    target = runs.get(store, run).plan.target
    return with_calibrations(
        store, run, _calibrations(store, source, graders_of(store, run), target)
    )


def with_calibrations(store: Store, run: str, calibrations: list[Calibration]) -> BaselineFile:
    anchor, row = anchor_of(store, run), runs.get(store, run)
    beside = {
        "accepted": accepted_since(store, run),
        "judges": [_with_audit_set(store, each) for each in calibrations],
        "overrules": [Overruled(**e.model_dump()) for e in reviews.overrules(store, row.suite)],
        "anchor": _of_run(store, anchor) if anchor and anchor != run else None,
        "reserve": _of_run(store, answers) if (answers := reserve.pinned_for(store, run)) else None,
    }
    return _of_run(store, run).model_copy(update=beside)


def _of_run(store: Store, run: str) -> BaselineFile:
    found, row = get_run(store, run), runs.with_answers(store, run)
    graders = graders_of(store, run)
    definition = graders.suite.definition.document()
    definition["prompt"] = versions.document(store, found.manifest.prompt)
    kept = ("name", "prompt", "scorers", "metrics", "embedder", "length_tag", "gate", "reserve")
    parts = (*system_of(row.manifest), "judge")
    inputs = {part: versions.document(store, row.manifest[part]) for part in parts}
    dataset = {case.id: case.version.sha for case in graders.suite.cases}
    # Not the stored hashes: something may have been forgotten since.
    hashes = {part: digest(each) for part, each in (inputs | {"dataset": dataset}).items()}
    return BaselineFile(
        format=baselines_file.FORMAT,
        kind=KIND,
        suite=found.suite,
        origin=Origin(
            **row.model_dump(include={"target", "provider", "model", "created_at"}),
            run=run,
            user=row.plan.user,
            commit=None if row.git_dirty else row.git_commit,
            deterministic=row.plan.is_deterministic,
            repeats=max([row.plan.depth.repeats, *row.plan.depth.deeper.values()]),
        ),
        manifest=manifest_of(hashes),
        inputs=inputs,
        definition={key: definition[key] for key in kept if key in definition},
        bindings=row.plan.scorers,
        cases=[
            json.loads(case.version.body)
            for case in sorted(graders.suite.cases, key=attrgetter("id"))
        ],
        answers=list(_answers(store, run, graders)),
        judges=[],
        overrules=[],
    )


def with_acceptances_of(path: Path, file: BaselineFile) -> BaselineFile:
    try:
        old, is_sealed = baselines_file.read(path, read_bytes(path, limits.TABLE_BYTES))
    except InputError:
        return file
    is_same_pin = is_sealed and old.origin.run == file.origin.run
    kept = [each for each in old.accepted if is_same_pin and each not in file.accepted]
    accepted = sorted([*file.accepted, *kept], key=attrgetter("created_at"))
    return file.model_copy(update={"accepted": accepted})


def warn_of_judges(file: BaselineFile, source: SuiteSource) -> None:
    judged = {judge.name for judge in Bindings.from_document(file.bindings).judges()}
    trusted = {e.calibration.judge for e in file.judges if e.calibration.state == "trusted"}
    if not source.suite.definition.gate.allow_uncalibrated:
        for name in sorted(judged - trusted):
            warn("judge_will_hold", judge=name)


def _answers(store: Store, run: str, graders: Graders) -> Iterator[FiledAnswer]:
    for cases in batches(sorted(graders.suite.by_id)):
        marks: dict[tuple[str, int], dict[str, FiledMark]] = {}
        for score in samples.scores_of_cases(store, run, cases):
            if graders.made(score.case_id, score.dimension, score.ruler):
                mark = FiledMark(value=score.value, passed=score.passed, reason=score.reason)
                marks.setdefault((score.case_id, score.repeat), {})[score.dimension] = mark
        same: dict[str, FiledAnswer] = {}
        rows = samples.of_cases(store, run, cases)
        for row in sorted(rows, key=lambda each: (each.case_id, each.repeat)):
            answer = FiledAnswer.model_validate(
                {
                    "case": row.case_id,
                    "marks": dict(sorted(marks.get((row.case_id, row.repeat), {}).items())),
                    "details": {
                        key: _steady(key, row.details[key])
                        for key in _SCORING_NEEDS
                        if key in row.details
                    },
                    "repeats": [],
                    **{
                        key: getattr(row, key)
                        for key in ("outcome", "output", "error", "truncated")
                    },
                }
            )
            repeat = Repeat(**{key: getattr(row, key) for key in Repeat.model_fields})
            same.setdefault(answer.model_dump_json(), answer).repeats.append(repeat)
        yield from same.values()


def _steady(key: str, detail: Any) -> Any:
    """A step's time differs in every repeat, and would keep equal answers apart."""
    return without_figures(detail) if key == "messages" else detail


def _calibrations(
    store: Store, source: SuiteSource, graders: Graders, target: dict[str, Any]
) -> list[Calibration]:
    """Of the baseline's judges, and of those that the suite has now."""
    scorers = source.suite.every_scorer()
    present = Graders(
        source.suite, Bindings.make(scorers, ScoringContext(source.env, parse_target(target)))
    )
    found = (
        roster.trust_in(store, judge.sha, dimension).basis
        for each in (graders, present)
        for dimension in each.suite.definition.dimensions
        for judge in each.judges(dimension)
    )
    return list({each.calibration: each for each in found if each}.values())


def _with_audit_set(store: Store, calibration: Calibration) -> Calibrated:
    audit = audit_set.load_frozen(store, calibration.audit_set, calibration.audit_sha)
    labels = {rater: dict(done) for rater, done in audit.labels.items()}
    return Calibrated(
        calibration=replace(calibration, audit_sha=audit.version.sha),
        sheet=audit.sheet,
        labels=labels,
    )
