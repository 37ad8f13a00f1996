"""The scoring step. It reads stored outputs, so it never calls a target."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from slicewatch.runs.event_loop import all_of
from slicewatch.runs.results import PENDING
from slicewatch.runs.rulers import Rulers
from slicewatch.scoring.base import Answer, ScoredDimension, Setting
from slicewatch.scoring.grading import TRUNCATED, grade, without_reasoning
from slicewatch.scoring.tools import Tools
from slicewatch.store import samples
from slicewatch.store.bulk import batches
from slicewatch.store.database import Store
from slicewatch.store.embeddings import StoredEmbeddings
from slicewatch.store.schema import SampleRow
from slicewatch.store.verdicts import StoredVerdicts
from slicewatch.targets.providers import Site

_CASES_AT_ONCE = 200
# Slow scores are stored in small batches, so that little is lost and progress shows.
_SLOW_SAMPLES_AT_ONCE = 64

Scores = dict[ScoredDimension, dict[str, Any]]


async def score_pending(
    store: Store, run: str, rulers: Rulers, site: Site, go_on: Callable[[int], bool]
) -> bool:
    """Scores a run's new samples. `go_on` hears of each batch, and can stop the rest."""
    cases = {row.case_id for row in samples.measured(store, run) if row.outcome == PENDING}
    async with Tools(site, StoredEmbeddings(store), StoredVerdicts(store)) as tools:
        for batch in _batches(store, run, rulers, cases, lambda row: row.outcome == PENDING):
            graded = await all_of(
                _score(row, list(rulers.of(row.case_id)), rulers, tools) for row in batch
            )
            outcomes = [_settled(row, scores) for row, scores in zip(batch, graded, strict=True)]
            samples.add_scores(store, [row for each in graded for row in each.values()], outcomes)
            if not go_on(len(batch)):
                return False
    return True


async def score_again(
    store: Store, run: str, rulers: Rulers, site: Site, cases: Collection[str]
) -> None:
    """Scores a run's outputs with another run's rulers. Its own scores stay as they are."""
    own, marks = Rulers.of_run(store, run), samples.marks(store, run)
    # What an earlier try left unscored is tried again.
    scored = {
        mark[:4]
        for mark in marks
        if mark.passed is not None or own.made(mark.case_id, mark.dimension, mark.ruler)
    }
    missing: dict[tuple[str, int], list[ScoredDimension]] = {}
    for row in samples.measured(store, run):
        if row.case_id in cases and row.outcome != "error":
            for dimension, ruler in rulers.of(row.case_id).items():
                if (row.case_id, row.repeat, dimension, ruler.sha) not in scored:
                    missing.setdefault((row.case_id, row.repeat), []).append(dimension)
    if not missing:
        return
    rulers.bindings.check(Setting(site))
    due = {case for case, _ in missing}
    async with Tools(site, StoredEmbeddings(store), StoredVerdicts(store)) as tools:
        for batch in _batches(
            store, run, rulers, due, lambda row: (row.case_id, row.repeat) in missing
        ):
            graded = await all_of(
                _score(row, missing[row.case_id, row.repeat], rulers, tools) for row in batch
            )
            samples.add_scores(store, [row for each in graded for row in each.values()], [])


def _batches(
    store: Store, run: str, rulers: Rulers, cases: Collection[str], due: Callable[[SampleRow], bool]
) -> Iterator[list[SampleRow]]:
    for ids in batches(sorted(cases), _CASES_AT_ONCE):
        rows = list(filter(due, samples.of_cases(store, run, ids)))
        checks = (
            check for case in ids for each in rulers.of(case).values() for check in each.checks
        )
        slow = any(check.is_slow for check in checks)
        yield from batches(rows, _SLOW_SAMPLES_AT_ONCE if slow else len(rows))


async def _score(
    sample: SampleRow, dimensions: Sequence[ScoredDimension], rulers: Rulers, tools: Tools
) -> Scores:
    case = rulers.suite.by_id[sample.case_id]
    scores = {}
    for dimension in dimensions:
        ruler = rulers.of(case.id)[dimension]
        answer = Answer(
            text=without_reasoning(sample.output or ""),
            dimension=dimension,
            expected=case.expected,
            rubric=case.rubric,
            context=tuple(sample.details.get("context", case.context)),
            variables=case.variables,
            recorded_scores=sample.details.get("recorded_scores", {}),
            tool_calls=sample.details.get("tool_calls", ()),
        )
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
    verdicts = [score["passed"] for score in scores.values()]
    passed = bool(verdicts) and all(verdicts)
    return {
        "of_run": sample.run,
        "of_case": sample.case_id,
        "of_repeat": sample.repeat,
        "outcome": "failed" if False in verdicts else "passed" if passed else "unscored",
        "task_score": scores["task"]["value"] if "task" in scores else None,
    }
