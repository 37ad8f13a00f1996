"""The scoring step. It reads stored outputs, so it never calls a target."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from slicewatch import actor
from slicewatch.runs.event_loop import all_of
from slicewatch.runs.results import PENDING
from slicewatch.runs.rulers import Rulers
from slicewatch.scoring.base import Answer, ScoredDimension
from slicewatch.scoring.grading import TRUNCATED, grade, without_reasoning
from slicewatch.scoring.tools import Tools
from slicewatch.store import samples
from slicewatch.store.bulk import batches
from slicewatch.store.database import Store
from slicewatch.store.embeddings import StoredEmbeddings
from slicewatch.store.samples import SampleKey
from slicewatch.store.schema import SampleRow
from slicewatch.store.verdicts import StoredVerdicts
from slicewatch.suites.case import Case
from slicewatch.targets.budget import Budget
from slicewatch.targets.providers import Site

_CASES_AT_ONCE = 200
# Slow scores are stored in small batches, so that little is lost and progress shows.
_SLOW_SAMPLES_AT_ONCE = 192

Scores = dict[ScoredDimension, dict[str, Any]]
Missing = dict[SampleKey, list[ScoredDimension]]


async def score_pending(
    store: Store, run: str, rulers: Rulers, site: Site, budget: Budget, go_on: Callable[[int], bool]
) -> bool:
    """Scores a run's new samples. `go_on` hears of each batch, and can stop the rest."""
    cases = {case for case, _ in samples.keys(store, run, PENDING)}
    async with Tools(site, StoredEmbeddings(store), StoredVerdicts(store), budget) as tools:
        for batch in _batches(
            rulers, cases, lambda ids: samples.of_cases(store, run, ids, PENDING)
        ):
            graded = await _score_all(
                batch, lambda row: list(rulers.of(row.case_id)), rulers, tools
            )
            outcomes = [_settled(row, scores) for row, scores in zip(batch, graded, strict=True)]
            samples.add_scores(store, [row for each in graded for row in each.values()], outcomes)
            if not go_on(len(batch)):
                return False
    return True


def missing_scores(store: Store, run: str, rulers: Rulers, cases: Collection[str]) -> Missing:
    """What `rulers` have yet to score of a run's outputs, or left unscored on an earlier try."""
    own, marks = Rulers.of_run(store, run), samples.marks(store, run)
    scored = {
        mark[:4]
        for mark in marks
        if mark.passed is not None or own.made(mark.case_id, mark.dimension, mark.ruler)
    }
    missing: Missing = {}
    for row in samples.measured(store, run):
        if row.case_id in cases and row.outcome != "error":
            for dimension, ruler in rulers.of(row.case_id).items():
                if (row.case_id, row.repeat, dimension, ruler.sha) not in scored:
                    missing.setdefault((row.case_id, row.repeat), []).append(dimension)
    return missing


async def score_again(
    store: Store, run: str, rulers: Rulers, site: Site, missing: Missing, budget: Budget
) -> None:
    """Scores a run's outputs with another run's rulers. Its own scores stay as they are."""
    actor.require()  # a judge may have to be paid

    def due(ids: list[str]) -> list[SampleRow]:
        return [
            row for row in samples.of_cases(store, run, ids) if (row.case_id, row.repeat) in missing
        ]

    async with Tools(site, StoredEmbeddings(store), StoredVerdicts(store), budget) as tools:
        for batch in _batches(rulers, {case for case, _ in missing}, due):
            graded = await _score_all(
                batch, lambda row: missing[row.case_id, row.repeat], rulers, tools
            )
            samples.add_scores(store, [row for each in graded for row in each.values()], [])


def answer_of(case: Case, dimension: str, output: str, details: Mapping[str, Any]) -> Answer:
    return Answer(
        text=without_reasoning(output),
        dimension=dimension,
        expected=case.expected,
        rubric=case.rubric,
        context=tuple(details.get("context", case.context)),
        variables=case.variables,
        recorded_scores=details.get("recorded_scores", {}),
        tool_calls=details.get("tool_calls", ()),
    )


def outcome_of(verdicts: Sequence[bool | None]) -> str:
    """Of an answer, from its verdict in each dimension."""
    return "failed" if False in verdicts else "passed" if verdicts and all(verdicts) else "unscored"


def _batches(
    rulers: Rulers, cases: Collection[str], due: Callable[[list[str]], list[SampleRow]]
) -> Iterator[list[SampleRow]]:
    for ids in batches(sorted(cases), _CASES_AT_ONCE):
        rows = due(ids)
        yield from batches(rows, _SLOW_SAMPLES_AT_ONCE if _is_slow(rulers, ids) else len(rows))


def _is_slow(rulers: Rulers, cases: Collection[str]) -> bool:
    checks = (check for case in cases for each in rulers.of(case).values() for check in each.checks)
    return any(check.is_slow for check in checks)


async def _score_all(
    batch: Sequence[SampleRow],
    dimensions: Callable[[SampleRow], Sequence[ScoredDimension]],
    rulers: Rulers,
    tools: Tools,
) -> list[Scores]:
    work = (_score(row, dimensions(row), rulers, tools) for row in batch)
    if _is_slow(rulers, {row.case_id for row in batch}):
        return await all_of(work)
    return [await each for each in work]  # a task for each would cost more than its check


async def _score(
    sample: SampleRow, dimensions: Sequence[ScoredDimension], rulers: Rulers, tools: Tools
) -> Scores:
    case = rulers.suite.by_id[sample.case_id]
    scores = {}
    for dimension in dimensions:
        ruler = rulers.of(case.id)[dimension]
        answer = answer_of(case, dimension, sample.output or "", sample.details)
        graded = TRUNCATED if sample.truncated else await grade(ruler.checks, answer, tools)
        scores[dimension] = {
            "run": sample.run,
            "case_id": case.id,
            "repeat": sample.repeat,
            "dimension": dimension,
            "ruler": ruler.sha,
            "value": graded.value,
            "passed": graded.passed,
            "reason": graded.reason.encode(errors="replace").decode(),
        }
    return scores


def _settled(sample: SampleRow, scores: Scores) -> dict[str, Any]:
    return {
        "of_run": sample.run,
        "of_case": sample.case_id,
        "of_repeat": sample.repeat,
        "outcome": outcome_of([score["passed"] for score in scores.values()]),
        "task_score": scores["task"]["value"] if "task" in scores else None,
    }
