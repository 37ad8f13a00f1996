"""Trying another scorer or rubric on stored answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from slicewatch.context import Context, SuiteName, creates
from slicewatch.execution import rescoring
from slicewatch.jobs import api as jobs_api
from slicewatch.jobs.lifecycle import Work
from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError
from slicewatch.model.job import RescoreJob
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.spec import derived
from slicewatch.reports.curation import of_flips
from slicewatch.runs.case_grid import CaseGrid, GridRow
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import runs
from slicewatch.suites.editing import with_scorer


@creates
def rescore(
    ctx: Context,
    run: str,
    suite: SuiteName | None = None,
    *,
    dimension: str = "task",
    scorer: Mapping[str, Any] | None = None,
    rubric: str | None = None,
    max_cost: float | None = None,
) -> str:
    """By the suite as it is now, or with this scorer or rubric in it. Returns the trial's run."""
    source = ctx.find(suite or runs.get(ctx, run).suite)
    if scorer:
        source = replace(source, suite=with_scorer(source.suite, dimension, scorer))
    if rubric:
        source = _with_rubric(source, dimension, rubric)
    budget = ctx.budget(source.suite.definition.gate, max_cost, None)
    trial = rescoring.create(ctx, run, source)
    jobs_api.start(ctx, RescoreJob(trial=trial, **budget.caps), trial)
    return trial


@reads
def source_of(ctx: Context, trial: str) -> str | None:
    return runs.get(ctx, trial).plan.rescores


@reads
def rows(ctx: Context, trial: str, cases: Sequence[str], dimension: str) -> list[GridRow]:
    """Each case as it was scored, and as it would be."""
    before, after = (CaseGrid(ctx, [run], dimension) for run in (str(source_of(ctx, trial)), trial))
    return [
        GridRow(now.case, [replace(c, by_dimension=True) for c in (*then.cells, *now.cells)])
        for then, now in zip(before.rows(cases), after.rows(cases), strict=True)
    ]


def carry_out_rescore(ctx: Context, job: RescoreJob, work: Work, **_: Any) -> None:
    rescoring.score(ctx, job.trial, work.budget, work.report)
    work.outcome["said"] = [of_flips(rescoring.flips(ctx, job.trial))]


def _with_rubric(source: SuiteSource, dimension: str, rubric: str) -> SuiteSource:
    name = getattr(source.suite.definition.scorer_of(dimension), "judge", "") or ""
    if name not in source.env.judges or source.env.judges[name].python:
        raise InputError(f"No named model judge scores {dimension}, so it has no rubric to change.")
    judge = derived(JudgeSpec, **source.env.judges[name].document() | {"rubric": rubric})
    return replace(source, env=replace(source.env, judges={**source.env.judges, name: judge}))
