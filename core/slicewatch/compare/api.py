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
from slicewatch.jobs import lifecycle
from slicewatch.jobs.lifecycle import Work
from slicewatch.judges import pairs, roster
from slicewatch.judges.roster import JudgeVersion
from slicewatch.model.actor import reads
from slicewatch.model.budget import AS_USUAL, RunOptions
from slicewatch.model.comparison import Comparison, Entry, Ranking
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.errors import EditConflict, InputError
from slicewatch.model.hashing import SYSTEM_PARTS, manifest_of
from slicewatch.model.job import CompareJob
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.phrases import joined, suggest
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.spec import checked
from slicewatch.reports import html, spreadsheets
from slicewatch.runs.api import plans_for
from slicewatch.runs.browse import get_run, prompt_of, suite_of
from slicewatch.runs.case_grid import CaseGrid, GridFilter, GridRow
from slicewatch.runs.estimate import Estimate
from slicewatch.runs.plan import SuiteSource, plan_run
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
    #: By a prompt's name, a run that has answered it already.
    answered: Mapping[str, str] = field(default_factory=dict)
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


@reads
def cases_to_try(ctx: Context, comparison: str, entry: int, wanted: GridFilter) -> list[str]:
    """Those that the filters show. Of the failures, only this entry's own."""
    found = comparisons.get(ctx, comparison)
    is_own = wanted.show in ("failures", "error")
    runs = [each.run for each in ([found.entries[entry]] if is_own else found.entries)]
    return CaseGrid(ctx, runs, found.dimension, found.cases, by_dimension=True).find(wanted)


@reads
def cost_of_trying(ctx: Context, comparison: str, entry: int, cases: Sequence[str]) -> Estimate:
    old = comparisons.get(ctx, comparison)
    longer = prompt_of(ctx, old.entries[entry].run).text + " "
    return estimate(ctx, old.suite, _trial(ctx, old, entry, longer, cases))


@creates
def try_prompt(ctx: Context, comparison: str, entry: int, prompt: str, cases: Sequence[str]) -> str:
    old = comparisons.get(ctx, comparison)
    return compare(ctx, old.suite, _trial(ctx, old, entry, prompt, cases))


def _trial(
    ctx: Context, old: Comparison, entry: int, prompt: str, cases: Sequence[str]
) -> ComparisonRequest:
    """The entry's stored answers stand for the old prompt, while the suite is as it was."""
    chosen = old.entries[entry]
    before = prompt_of(ctx, chosen.run).text
    if prompt == before:
        raise InputError("The prompt is as it was. Edit it first.")
    if not cases:
        raise InputError("No case passes the filters. Widen them first.")
    is_usable = not _moved_since(ctx, old, chosen) and get_run(ctx, chosen.run).status == "finished"
    return ComparisonRequest(
        targets=[chosen.target],
        prompts={"before": before, "edited": prompt},
        cases=cases,
        judge=old.judge,
        dimension=old.dimension,
        fresh=True,
        answered={"before": chosen.run} if is_usable else {},
    )


@creates
def gate_entry(ctx: Context, comparison: str, entry: int) -> str:
    """With the prompt that was compared. On fresh answers, since a winner was also lucky."""
    found = comparisons.get(ctx, comparison)
    chosen = found.entries[entry]
    if moved := [each for each in _moved_since(ctx, found, chosen) if each in SYSTEM_PARTS]:
        raise EditConflict(
            f'The {joined(moved)} of "{chosen.target}" changed after this comparison, so the gate '
            "would try something else. Compare again."
        )
    prompt = prompt_of(ctx, chosen.run).text
    return gate_api.gate(
        ctx, found.suite, chosen.target, prompt=prompt, options=RunOptions(reuse=False)
    )


def _moved_since(ctx: Context, comparison: Comparison, entry: Entry) -> Sequence[str]:
    plan = plan_run(ctx.find(comparison.suite), entry.target, prompt=prompt_of(ctx, entry.run).text)
    return manifest_of(plan.manifest).moved_since(get_run(ctx, entry.run).manifest)


@reads
def ranking_of(ctx: Context, comparison: str, dimension: str | None = None) -> Ranking | None:
    """None while its job goes on, or if that ended before any entry had. Judges are as today."""
    if (found := comparisons.ranking(ctx, comparison)) is None:
        job, asked = lifecycle.latest(ctx, comparison), comparisons.get(ctx, comparison)
        has_one = any(get_run(ctx, each.run).status == "finished" for each in asked.entries)
        is_over = job and not job.is_active and has_one and asked.dimension != PREFERENCE
        return ranking.rank(ctx, asked, dimension or asked.dimension) if is_over else None
    if dimension not in (None, found.dimension):
        suite = suite_of(ctx, found.entries[0].run)
        dimension = ranking.checked_dimension(suite, dimension, judged=bool(found.judge))
        return ranking.rank(ctx, comparisons.get(ctx, comparison), dimension)
    judge = found.judge and replace(found.judge, state=ranking.judge_state(ctx, found.judge.judge))
    return replace(found, judge=judge)


@reads
def grid(ctx: Context, comparison: Comparison, dimension: str) -> CaseGrid:
    runs = [each.run for each in comparison.entries]
    return CaseGrid(ctx, runs, dimension, comparison.cases, by_dimension=True)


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
    planned = entries.plan_entries(
        ctx.if_it_exists,
        source,
        asked.targets,
        asked.prompts,
        repeats=asked.options.repeats,
        cases=asked.cases,
        fresh=asked.fresh,
    )
    return [replace(e, known=asked.answered.get(e.prompt or "", e.known)) for e in planned]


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
