"""Comparing targets and prompts side by side."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from slicewatch._util.bulk import collecting_rarely
from slicewatch.clock import now
from slicewatch.compare import entries, preferences, ranking
from slicewatch.compare.drawing import Race
from slicewatch.compare.text import of_pair
from slicewatch.context import Context, SuiteName, creates
from slicewatch.gate import api as gate_api
from slicewatch.jobs import api as jobs_api
from slicewatch.jobs.lifecycle import Work
from slicewatch.judges import pairs, roster
from slicewatch.judges.roster import JudgeVersion
from slicewatch.model.actor import reads
from slicewatch.model.budget import AS_USUAL, RunOptions
from slicewatch.model.comparison import Comparison, Ranking
from slicewatch.model.errors import InputError
from slicewatch.model.job import CompareJob
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.phrases import suggest
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.spec import checked
from slicewatch.reports import html, spreadsheets
from slicewatch.runs.api import plans_for
from slicewatch.runs.browse import prompt_of, suite_of
from slicewatch.runs.case_grid import CaseGrid, GridRow
from slicewatch.runs.estimate import Estimate
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import comparisons

_MOST_CELLS_IN_A_FILE = 8_000


@dataclass(frozen=True, kw_only=True)
class ComparisonRequest:
    targets: Sequence[str]
    #: Texts by their names.
    prompts: Mapping[str, str] = field(default_factory=dict)
    #: A judge's name, or PROVIDER/MODEL.
    judge: str | None = None
    dimension: str | None = None
    cases: Sequence[str] = ()
    stop_early: bool = False
    fresh: bool = False
    options: RunOptions = AS_USUAL


@reads
def estimate(ctx: Context, suite: SuiteName, asked: ComparisonRequest) -> Estimate:
    source = ctx.find(suite)
    judge = _judge_spec(ctx, source, asked.judge) if asked.judge else None
    return entries.cost(ctx.if_it_exists, _planned(ctx, source, asked), judge)


@creates
def compare(ctx: Context, suite: SuiteName, asked: ComparisonRequest) -> str:
    """Returns the comparison, which is also its job's subject."""
    source = ctx.find(suite)
    planned = _planned(ctx, source, asked)
    judge = _judge_spec(ctx, source, asked.judge) if asked.judge else None
    dimension = ranking.checked_dimension(source.suite, asked.dimension, judged=bool(judge))
    budget = ctx.budget(source.suite.definition.gate, asked.options)
    entries.cost(ctx.if_it_exists, planned, judge).check_against(budget)
    for each in planned if ctx.waits else ():
        if not each.known:
            each.plan.check()
    source.save(ctx)
    version = _judge_version(ctx, source, asked.judge) if asked.judge else None
    if version and ctx.waits:
        pairs.as_preference_judge(version).check(ScoringContext(source.env))
    name = comparisons.new_id()
    comparison = Comparison(
        comparison=name,
        suite=source.suite.name,
        created_at=now(),
        entries=tuple(each.create(ctx, name) for each in planned),
        cases=planned[0].plan.only,
        judge=version.label if version else None,
        stop_early=asked.stop_early,
        dimension=dimension,
    )
    comparisons.add(ctx, comparison)
    plans = {e.run: p.plan for e, p in zip(comparison.entries, planned, strict=True) if not p.known}
    jobs_api.result_of(
        ctx, jobs_api.start(ctx, CompareJob(comparison=name, **budget.caps), name, plans=plans)
    )
    return name


@creates
def try_prompt(ctx: Context, comparison: str, entry: int, prompt: str, cases: Sequence[str]) -> str:
    """The old prompt is asked again too: cases that were chosen for failing also gain by chance."""
    old = comparisons.get(ctx, comparison)
    before = prompt_of(ctx, old.entries[entry].run).text
    if prompt == before:
        raise InputError("The prompt is as it was. Edit it first.")
    if not cases:
        raise InputError("No case passes the filters. Widen them first.")
    prompts, targets = {"before": before, "edited": prompt}, [old.entries[entry].target]
    asked = ComparisonRequest(
        targets=targets, prompts=prompts, cases=cases, judge=old.judge, fresh=True
    )
    return compare(ctx, old.suite, replace(asked, dimension=old.dimension))


@creates
def gate_entry(ctx: Context, comparison: str, entry: int) -> str:
    """On fresh answers, since the entry that was chosen for winning was also the lucky one."""
    found = comparisons.get(ctx, comparison)
    chosen = found.entries[entry]
    prompt = prompt_of(ctx, chosen.run).text if chosen.prompt else None
    return gate_api.gate(
        ctx, found.suite, chosen.target, prompt=prompt, options=RunOptions(reuse=False)
    )


@reads
def ranking_of(ctx: Context, comparison: str, dimension: str | None = None) -> Ranking | None:
    """None until its job is done. The judge's state is today's."""
    if (found := comparisons.ranking(ctx, comparison)) is None:
        return None
    if dimension not in (None, found.dimension):
        suite = suite_of(ctx, found.entries[0].run)
        dimension = ranking.checked_dimension(suite, dimension, judged=bool(found.judge))
        return ranking.rank(ctx, comparisons.get(ctx, comparison), dimension)
    judge = found.judge and replace(found.judge, state=ranking.judge_state(ctx, found.judge.judge))
    return replace(found, judge=judge)


@reads
def grid(ctx: Context, comparison: Comparison, dimension: str) -> CaseGrid:
    return CaseGrid(ctx, [each.run for each in comparison.entries], dimension, comparison.cases)


@reads
def rows(ctx: Context, comparison: Comparison, of: CaseGrid, cases: Sequence[str]) -> list[GridRow]:
    """With the judge's word on each pair."""
    notes: dict[str, list[str]] = {}
    verdicts = comparisons.verdicts(ctx, comparison.comparison, cases) if comparison.judge else {}
    for (case, a, b), verdict in sorted(verdicts.items(), key=lambda each: each[0]):
        names = comparison.entries[a].name, comparison.entries[b].name
        notes.setdefault(case, []).append(of_pair(*names, verdict))
    return [replace(row, notes=notes.get(row.case.id, ())) for row in of.rows(cases)]


@reads
def as_csv(ctx: Context, found: Ranking, cases: Sequence[str]) -> bytes:
    table = grid(ctx, comparisons.get(ctx, found.comparison), found.dimension)
    return spreadsheets.grid_csv([each.name for each in found.entries], table.rows(cases))


@reads
def as_html(ctx: Context, found: Ranking, cases: Sequence[str]) -> str:
    asked = comparisons.get(ctx, found.comparison)
    shown = cases[: _MOST_CELLS_IN_A_FILE // len(found.entries)]
    return html.comparison(
        found, rows(ctx, asked, grid(ctx, asked, found.dimension), shown), len(cases)
    )


@collecting_rarely()
def carry_out_compare(ctx: Context, job: CompareJob, work: Work, **ready: Any) -> Ranking:
    comparison = comparisons.get(ctx, job.comparison)
    plans = ready.get("plans")
    Race(ctx, comparison, plans_for(ctx, plans), work.budget).run(work.report)
    if comparison.judge and (version := roster.find(ctx, comparison.judge)):
        preferences.judge_all(ctx, comparison, version, work.budget, work.report)
    comparisons.keep_ranking(ctx, found := ranking.rank(ctx, comparison, comparison.dimension))
    work.outcome["said"] = [found.headline]
    return found


def _planned(ctx: Context, source: SuiteSource, asked: ComparisonRequest) -> list[entries.Planned]:
    return entries.plan_entries(
        ctx.if_it_exists,
        source,
        asked.targets,
        asked.prompts,
        repeats=asked.options.repeats,
        cases=asked.cases,
        fresh=asked.fresh,
    )


def _judge_spec(ctx: Context, source: SuiteSource, label: str) -> JudgeSpec:
    """It stores nothing."""
    if "/" in label:
        return checked(JudgeSpec, model=label, rubric="builtin/preference")
    known: dict[str, JudgeSpec] = dict(source.env.judges)
    for versions in roster.versions(ctx).values() if ctx.if_it_exists else ():
        known |= {each.label: each.spec for each in versions if each.name != "nli"}
    if label not in known or not (known[label].model or known[label].python):
        raise InputError(
            f'There is no judge "{label}" with a model of its own. Name one, or a model as '
            f"PROVIDER/MODEL. {suggest(label, source.env.judges, 'Judges')}"
        )
    return known[label]


def _judge_version(ctx: Context, source: SuiteSource, label: str) -> JudgeVersion:
    """A bare model becomes a named judge, so that it can be calibrated."""
    if "/" in label:
        name = re.sub(r"[^\w.-]+", "-", f"prefers-{label}")[:60]
        return roster.save_judge(ctx, name, {"model": label, "rubric": "builtin/preference"})
    version = roster.find(ctx, label, source)
    assert version
    return version
