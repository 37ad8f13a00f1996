"""Reads runs and their samples back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch.decision.classes import answered_as
from slicewatch.jobs.lifecycle import run_with_true_status
from slicewatch.model import transcript
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import in_order
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import manifest_of
from slicewatch.model.phrases import suggest
from slicewatch.model.run import (
    OUTCOMES,
    PENDING,
    ClassScores,
    Confusion,
    FieldScore,
    Run,
    RunCell,
    Sample,
    SampleKey,
)
from slicewatch.model.suite import Suite
from slicewatch.model.target import Prompt, as_written, parse_target
from slicewatch.runs.scores import counts, graders_of
from slicewatch.scorers.graders import Graders
from slicewatch.store import runs, samples, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow, ScoreRow


def get_run(store: Store, run: str) -> Run:
    return _as_run(store, runs.get(store, run))


def list_runs(store: Store, suite: str | None = None, limit: int | None = None) -> list[Run]:
    return [_as_run(store, row) for row in runs.newest_first(store, suite, limit)]


@reads
def suite_of(store: Store, run: str) -> Suite:
    """The version of the suite that a run used."""
    return suites.load(store, runs.get(store, run).suite_version)


@reads
def prompt_of(store: Store, run: str) -> Prompt:
    return suite_of(store, run).prompt_for(parse_target(runs.get(store, run).plan.target))


def _as_run(store: Store, row: RunRow) -> Run:
    row = run_with_true_status(store, row)
    summary: dict[str, Any] = dict(row.summary or counts(samples.outcome_counts(store, row.id)))
    summary["cells"] = tuple(
        RunCell(**cell | {"pass_k": (found := cell.get("pass_k")) and tuple(found)})
        for cell in summary.get("cells", ())
    )
    for name, kind in (("classes", ClassScores), ("confusion", Confusion), ("fields", FieldScore)):
        summary[name] = tuple(kind(**each) for each in summary.get(name, ()))
    summary["served_models"] = tuple(summary.get("served_models", ()))
    return Run(
        run=row.id,
        git=row.git,
        variant=row.plan.variant,
        partial=row.plan.only is not None,
        manifest=manifest_of(row.manifest),
        **row.model_dump(
            include={"suite", "target", "provider", "model", "status", "stop_reason"}
            | {"created_at", "planned", "kind"}
        ),
        **summary,
    )


@dataclass(frozen=True)
class SampleFilter:
    slice: str = ALL
    outcome: str | None = None
    #: Looked for in a case's id and variables, and in the output or error.
    text: str = ""
    #: Under a label scorer, the class that was answered. NO_CLASS stands for any other answer.
    answered: str | None = None


class SampleReader:
    def __init__(self, store: Store, run: str, graders: Graders | None = None) -> None:
        """With `graders`, scores are those that another version of the suite gave this run."""
        self._store = store
        self._run = runs.get(store, run)
        self.suite = suites.load(store, self._run.suite_version)
        self._graders = graders or graders_of(store, run)
        self._prompt = prompt_of(store, run)

    def keys(self, wanted: SampleFilter) -> list[SampleKey]:
        """In the order of the suite's cases."""
        check_choice("slice", wanted.slice, list(self.suite.slices))
        if wanted.outcome:
            check_choice("outcome", wanted.outcome, OUTCOMES)
        position = {case: index for index, case in enumerate(self.suite.slices[wanted.slice])}
        keys = [
            (row.case_id, row.repeat)
            for row in samples.measured(self._store, self._run.id)
            if row.case_id in position and wanted.outcome in (None, _shown(row.outcome))
        ]
        if wanted.text:
            in_output = samples.matching(self._store, self._run.id, wanted.text)
            in_case = {case.id for case in self.suite.cases if case.mentions(wanted.text)}
            keys = [key for key in keys if key in in_output or key[0] in in_case]
        if wanted.answered is not None:
            answers = answered_as(
                self.suite, samples.answers_of(self._store, self._run.id, position)
            )
            keys = [key for key in keys if answers.get(key) == wanted.answered]
        return sorted(keys, key=lambda key: (position[key[0]], key[1]))

    def read(self, keys: Sequence[SampleKey]) -> Iterator[Sample]:
        for batch in batches(keys):
            found = {
                (each.case, each.repeat): each for each in self.of_cases({k[0] for k in batch})
            }
            yield from (found[key] for key in batch if key in found)

    def of_cases(self, cases: set[str]) -> Iterator[Sample]:
        scores: defaultdict[SampleKey, dict[str, ScoreRow]] = defaultdict(dict)
        for score in samples.scores_of_cases(self._store, self._run.id, cases):
            if self._graders.made(score.case_id, score.dimension, score.ruler):
                scores[score.case_id, score.repeat][score.dimension] = score
        for row in samples.of_cases(self._store, self._run.id, cases):
            own = scores[row.case_id, row.repeat]
            details = dict(row.details)
            asked = self.suite.messages(self.suite.by_id[row.case_id], self._prompt)
            told = details.pop("messages", None) or details.pop(transcript.CAPTURED, None)
            yield Sample(
                case=row.case_id,
                repeat=row.repeat,
                outcome=_shown(row.outcome),
                prompt=as_written(asked),
                output=row.output,
                error=row.error,
                latency_ms=row.latency_ms,
                scores=dict.fromkeys(self._graders.of(row.case_id))
                | {name: score.value for name, score in own.items()},
                passes={name: score.passed for name, score in own.items()},
                reasons={name: own[name].reason for name in in_order(own)},
                truncated=row.truncated,
                input_tokens=row.input_tokens,
                output_tokens=row.output_tokens,
                cost=row.cost,
                context=tuple(details.pop("context", ())),
                messages=transcript.of_sample(list(asked), told, row.output),
                details=details,
            )


def _shown(outcome: str) -> str:
    return "unscored" if outcome == PENDING else outcome


def check_choice(noun: str, choice: str, choices: Sequence[str]) -> None:
    if choice not in choices:
        advice = suggest(choice, choices, f"{noun.capitalize()}s")
        raise InputError(f'There is no {noun} "{choice}". {advice}')


def finished_run(store: Store, run: str, suite: str | None = None, *, whole: bool = True) -> Run:
    found = get_run(store, run)
    if suite is not None and found.suite != suite:
        raise InputError(f'{run} belongs to the suite "{found.suite}". Choose a run of "{suite}".')
    if found.status != "finished":
        raise InputError(
            f"{run} is {found.status}, and only finished runs are compared. Let it finish.",
            remedy("resume", job=run),
        )
    if found.kind != "golden":
        raise InputError(f"{run} is the {found.kind} run of a release. Choose a run of the suite.")
    runs.with_answers(store, run)
    if not suite_of(store, run).cases:
        raise InputError(f"All the cases of {run} were forgotten. Run the suite again.")
    if whole and found.partial:
        raise InputError(f"{run} covers only some of the suite's cases. Run the whole suite.")
    return found
