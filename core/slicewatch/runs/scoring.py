"""The scoring step. It reads stored outputs, so it never calls a target."""

from collections.abc import AsyncIterator, Collection
from dataclasses import asdict
from typing import Any

from slicewatch.runs.results import PENDING
from slicewatch.runs.rulers import Rulers
from slicewatch.scoring.base import Answer, ScoredDimension
from slicewatch.scoring.grading import TRUNCATED, Grade, grade, without_reasoning
from slicewatch.store import samples
from slicewatch.store.bulk import batches
from slicewatch.store.database import Store
from slicewatch.store.schema import SampleRow

_CASES_AT_ONCE = 100


async def score_pending(store: Store, run: str, rulers: Rulers) -> AsyncIterator[int]:
    """Scores a run's new samples and settles their outcomes. Yields the size of each batch."""
    cases = {row.case_id for row in samples.measured(store, run) if row.outcome == PENDING}
    for batch in batches(sorted(cases), _CASES_AT_ONCE):
        pending = [row for row in samples.of_cases(store, run, batch) if row.outcome == PENDING]
        scores, outcomes = [], []
        for sample in pending:
            dimensions = rulers.of(sample.case_id)
            graded = [await _score(sample, dimension, rulers) for dimension in dimensions]
            scores += graded
            outcomes.append(
                {
                    "of_run": run,
                    "of_case": sample.case_id,
                    "of_repeat": sample.repeat,
                    "outcome": _outcome([score["passed"] for score in graded]),
                }
            )
        samples.add_scores(store, scores, outcomes)
        yield len(pending)


async def score_again(store: Store, run: str, rulers: Rulers, cases: Collection[str]) -> None:
    """Scores a run's outputs with another version's rulers. Its own scores stay as they are."""
    scored = {mark[:4] for mark in samples.marks(store, run)}
    missing = {
        (row.case_id, row.repeat, dimension)
        for row in samples.measured(store, run)
        if row.case_id in cases and row.outcome != "error"
        for dimension, ruler in rulers.of(row.case_id).items()
        if (row.case_id, row.repeat, dimension, ruler.sha) not in scored
    }
    for batch in batches(sorted({case for case, _, _ in missing}), _CASES_AT_ONCE):
        scores = [
            await _score(sample, dimension, rulers)
            for sample in samples.of_cases(store, run, batch)
            for dimension in rulers.of(sample.case_id)
            if (sample.case_id, sample.repeat, dimension) in missing
        ]
        samples.add_scores(store, scores, [])


async def _score(sample: SampleRow, dimension: ScoredDimension, rulers: Rulers) -> dict[str, Any]:
    ruler = rulers.of(sample.case_id)[dimension]
    key = {"run": sample.run, "case_id": sample.case_id, "repeat": sample.repeat}
    graded = await _grade(sample, dimension, rulers)
    return {**key, "dimension": dimension, "ruler": ruler.sha, **asdict(graded)}


async def _grade(sample: SampleRow, dimension: ScoredDimension, rulers: Rulers) -> Grade:
    if sample.truncated:
        return TRUNCATED
    case = rulers.suite.by_id[sample.case_id]
    answer = Answer(
        text=without_reasoning(sample.output or ""),
        dimension=dimension,
        expected=case.expected,
        rubric=case.rubric,
        context=tuple(sample.details.get("context", case.context)),
        variables=case.variables,
        recorded_scores=sample.details.get("recorded_scores", {}),
    )
    return await grade(rulers.of(case.id)[dimension].checks, answer)


def _outcome(verdicts: list[bool | None]) -> str:
    if False in verdicts:
        return "failed"
    return "passed" if verdicts and all(verdicts) else "unscored"
