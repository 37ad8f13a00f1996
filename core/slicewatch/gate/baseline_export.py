"""Writes a baseline, and all that a gate needs beside it, for a machine that has no store."""

import json
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from slicewatch.calibration import audit_set, trust
from slicewatch.calibration.results import Calibration
from slicewatch.gate.baseline_file import (
    KIND,
    Answer,
    BaselineFile,
    Calibrated,
    Mark,
    Origin,
    Overruled,
    Repeat,
)
from slicewatch.gate.decide import finished_run
from slicewatch.gate.edits.acceptance import accepted_since
from slicewatch.runs.depth import Depth
from slicewatch.runs.rulers import Rulers
from slicewatch.runs.sources import SuiteSource
from slicewatch.scoring.base import SCORED_DIMENSIONS, Setting
from slicewatch.scoring.binding import Bindings
from slicewatch.store import reviews, runs, samples, versions
from slicewatch.store.bulk import batches
from slicewatch.store.database import Store
from slicewatch.targets.registry import parse_target

_SCORING_NEEDS = ("context", "tool_calls", "recorded_scores", "served_model")


def export(store: Store, source: SuiteSource, run: str) -> BaselineFile:
    """The same store gives the same bytes. They hold no key."""
    found, row = finished_run(store, run, source.suite.name), runs.get(store, run)
    rulers = Rulers.of_run(store, run)
    definition = rulers.suite.definition.document()
    definition["prompt"] = versions.document(store, found.manifest.prompt)
    kept = ("name", "prompt", "scorers", "embedder", "length_tag", "gate")
    return BaselineFile(
        format=1,
        kind=KIND,
        suite=found.suite,
        accepted=accepted_since(store, run),
        origin=Origin(
            **row.model_dump(include={"target", "provider", "model", "created_at"}),
            run=run,
            deterministic=bool(row.plan["target"].get("deterministic")),
            repeats=max([Depth.of_run(row).repeats, *Depth.of_run(row).deeper.values()]),
        ),
        manifest=found.manifest,
        inputs={
            part: versions.document(store, row.manifest[part])
            for part in ("model", "prompt", "retrieval", "judge")
        },
        definition={key: definition[key] for key in kept if key in definition},
        bindings=row.plan["scorers"],
        cases=[
            json.loads(case.version.body)
            for case in sorted(rulers.suite.cases, key=attrgetter("id"))
        ],
        answers=list(_answers(store, run, rulers)),
        judges=[
            _with_audit_set(store, each)
            for each in _calibrations(store, source, rulers, row.plan["target"])
        ],
        overrules=[Overruled(**each.model_dump()) for each in reviews.overrules(store, row.suite)],
    )


def warnings_on(file: BaselineFile, source: SuiteSource) -> list[str]:
    judged = Bindings.from_document(file.bindings).judges()
    trusted = {
        each.calibration.judge for each in file.judges if each.calibration.state == "trusted"
    }
    if source.suite.definition.gate.allow_uncalibrated:
        return []
    return [
        f'The judge "{name}" is not trusted, so a gate against this file will hold. Calibrate it '
        "and export again."
        for name in sorted({judge.name for judge in judged} - trusted)
    ]


def _answers(store: Store, run: str, rulers: Rulers) -> Iterator[Answer]:
    for cases in batches(sorted(rulers.suite.by_id)):
        marks: dict[tuple[str, int], dict[str, Mark]] = {}
        for score in samples.scores_of_cases(store, run, cases):
            if rulers.made(score.case_id, score.dimension, score.ruler):
                mark = Mark(value=score.value, passed=score.passed, reason=score.reason)
                marks.setdefault((score.case_id, score.repeat), {})[score.dimension] = mark
        same: dict[str, Answer] = {}
        rows = samples.of_cases(store, run, cases)
        for row in sorted(rows, key=lambda each: (each.case_id, each.repeat)):
            answer = Answer.model_validate(
                {
                    "case": row.case_id,
                    "marks": dict(sorted(marks.get((row.case_id, row.repeat), {}).items())),
                    "details": {
                        key: row.details[key] for key in _SCORING_NEEDS if key in row.details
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


def _calibrations(
    store: Store, source: SuiteSource, rulers: Rulers, target: dict[str, Any]
) -> list[Calibration]:
    """Of the baseline's judges, and of those that the suite has now."""
    scorers = (each for name in SCORED_DIMENSIONS for each in source.suite.scorers(name))
    present = Rulers(
        source.suite, Bindings.make(scorers, Setting(source.site, parse_target(target)))
    )
    found = (
        trust.trust_in(store, judge.sha, dimension).basis
        for each in (rulers, present)
        for dimension in SCORED_DIMENSIONS
        for judge in each.judges(dimension)
    )
    return list({each.calibration: each for each in found if each}.values())


def _with_audit_set(store: Store, calibration: Calibration) -> Calibrated:
    audit = audit_set.load_frozen(store, calibration.audit_set, calibration.audit_sha)
    labels = {rater: dict(done) for rater, done in audit.labels.items()}
    return Calibrated(calibration=calibration, sheet=audit.sheet, labels=labels)
