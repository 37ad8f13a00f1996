"""From failures to a better golden set: patterns, notes, another scorer, and drafts of cases."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from slicewatch._util.bulk import collecting_rarely
from slicewatch.context import Context, SuiteName, creates
from slicewatch.curation import drafts, failing, generating, patterns, rescoring
from slicewatch.curation.drafts import variants
from slicewatch.curation.injections import injected
from slicewatch.curation.text import of_drafts
from slicewatch.jobs import api as jobs_api
from slicewatch.jobs.lifecycle import Work
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.budget import AS_USUAL, RunOptions
from slicewatch.model.case import ALL, Case
from slicewatch.model.curation import (
    INJECTION_PLACES,
    VARIANT_KINDS,
    Drafted,
    Failures,
    Note,
    Pattern,
)
from slicewatch.model.errors import InputError
from slicewatch.model.job import GenerateJob, RescoreJob
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.phrases import count
from slicewatch.model.run import Progress
from slicewatch.model.spec import derived
from slicewatch.model.suite import Suite
from slicewatch.releases.reviews import load_release
from slicewatch.runs.asking import Asker
from slicewatch.runs.browse import check_choice, suite_of
from slicewatch.runs.case_grid import CaseGrid, GridRow
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import curation, runs, samples
from slicewatch.suites import editing
from slicewatch.suites.editing import with_scorer

_CATEGORY_CHARACTERS = 60


@reads
@collecting_rarely()
def find_failures(ctx: Context, subject: str) -> Failures:
    """`subject` is a release, for its broken cases, or a run, for all its failures."""
    release = load_release(ctx, subject) if subject.startswith("rel-") else None
    run = release.candidate.run if release else runs.get(ctx, subject).id
    return patterns.find(subject, run, failing.outcomes_of(ctx, run, release))


@writes
def retitled(ctx: Context, found: Failures, model: str) -> Failures:
    source = ctx.find(found.suite)
    asker = Asker.of(source, model, ctx.budget(source.suite.definition.gate))
    return patterns.retitled(found, suite_of(ctx, found.run), asker)


def numbered(found: Failures, number: int) -> Pattern:
    if not 1 <= number <= len(found.patterns):
        there = count(len(found.patterns), "pattern")
        raise InputError(f"{found.subject} has {there}, so there is no pattern {number}.")
    return found.patterns[number - 1]


@writes
def make_a_slice(ctx: Context, found: Failures, pattern: Pattern, tag: str | None = None) -> str:
    """Tags every case that fits, the passing ones too. Returns the tag."""
    ctx.stored(found.suite)
    editing.add_tag(ctx, found.suite, pattern.members, tag or pattern.tag)
    return tag or pattern.tag


@writes
def note(
    ctx: Context,
    run: str,
    case: str,
    repeat: int = 0,
    *,
    category: str | None = None,
    text: str | None = None,
) -> None:
    """What is None stays as it is, and what is empty is taken back."""
    suite = suite_of(ctx, run)
    if all(each.repeat != repeat for each in samples.of_cases(ctx, run, [suite.case(case).id])):
        raise InputError(f'{run} has no answer number {repeat} to "{case}". They count from 0.')
    if len(category or "") > _CATEGORY_CHARACTERS or len(text or "") > limits.NOTE_CHARACTERS:
        raise InputError(
            f"A category has up to {_CATEGORY_CHARACTERS} characters, and a note "
            f"{limits.NOTE_CHARACTERS:,}. Shorten it."
        )
    changes = {} if text is None else {"note": text.strip()}
    if category is not None:
        name, known = " ".join(category.split()), categories(curation.notes_of(ctx, suite.name))
        changes["category"] = next((n for n in known if n.casefold() == name.casefold()), name)
    curation.put_note(ctx, run, case, repeat, **changes)


def categories(found: list[Note]) -> dict[str, Counter[str]]:
    """By name, how many cases of each run are in it."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for category, run, _ in dict.fromkeys((n.category, n.run, n.case) for n in found if n.category):
        counts[category][run] += 1
    return dict(counts)


@creates
def rescore(
    ctx: Context,
    run: str,
    suite: SuiteName | None = None,
    *,
    dimension: str = "task",
    scorer: Mapping[str, Any] | None = None,
    rubric: str | None = None,
    options: RunOptions = AS_USUAL,
) -> str:
    """By the suite as it is now, or with this scorer or rubric in it. Returns the trial's run."""
    source = ctx.find(suite or runs.get(ctx, run).suite)
    if scorer:
        source = replace(source, suite=with_scorer(source.suite, dimension, scorer))
    if rubric:
        source = _with_rubric(source, dimension, rubric)
    budget = ctx.budget(source.suite.definition.gate, options)
    trial = rescoring.create(ctx, run, source)
    jobs_api.start(ctx, RescoreJob(trial=trial, **budget.caps), trial)
    return trial


@reads
def source_of(ctx: Context, trial: str) -> str | None:
    return runs.get(ctx, trial).plan.rescores


@reads
def rescored_rows(ctx: Context, trial: str, cases: Sequence[str], dimension: str) -> list[GridRow]:
    """Each case as it was scored, and as it would be."""
    before, after = (CaseGrid(ctx, [run], dimension) for run in (str(source_of(ctx, trial)), trial))
    return [
        GridRow(now.case, [replace(c, by_dimension=True) for c in (*then.cells, *now.cells)])
        for then, now in zip(before.rows(cases), after.rows(cases), strict=True)
    ]


def carry_out_rescore(ctx: Context, job: RescoreJob, work: Work, **_: Any) -> None:
    rescoring.score(ctx, job.trial, work.budget, work.report)
    work.outcome["said"] = [rescoring.outcome(ctx, job.trial)]


def _with_rubric(source: SuiteSource, dimension: str, rubric: str) -> SuiteSource:
    name = getattr(source.suite.definition.scorer_of(dimension), "judge", "") or ""
    if name not in source.env.judges or source.env.judges[name].python:
        raise InputError(f"No named model judge scores {dimension}, so it has no rubric to change.")
    judge = derived(JudgeSpec, **source.env.judges[name].document() | {"rubric": rubric})
    return replace(source, env=replace(source.env, judges={**source.env.judges, name: judge}))


@writes
def vary(
    ctx: Context,
    suite: SuiteName,
    count: int,
    kinds: Sequence[str] = (),
    *,
    slice_name: str | None = None,
    like: Pattern | None = None,
) -> Drafted:
    found = ctx.stored(suite).suite
    cases = _cases_to_vary(found, count, slice_name, like)
    for kind in kinds:
        check_choice("variant", kind, VARIANT_KINDS)
    return drafts.keep_variants(ctx, found, variants(found, cases, kinds or VARIANT_KINDS), count)


@writes
def inject(
    ctx: Context,
    suite: SuiteName,
    count: int,
    places: Sequence[str],
    *,
    slice_name: str | None = None,
    like: Pattern | None = None,
) -> Drafted:
    found = ctx.stored(suite).suite
    cases = _cases_to_vary(found, count, slice_name, like)
    for place in places:
        check_choice("place", place, INJECTION_PLACES)
        if next(injected(found, cases, [place]), None) is None:
            lacks = {
                "input": "a text as input",
                "tool": "a tool's result or a model with call_tool",
            }
            raise InputError(f"No case has {lacks.get(place, 'a context')}. Choose another place.")
    return drafts.keep_variants(ctx, found, injected(found, cases, places), count)


def _cases_to_vary(
    suite: Suite, count: int, slice_name: str | None, like: Pattern | None
) -> list[Case]:
    _check(suite, count, slice_name)
    ids = like.cases if like else suite.slices[slice_name or ALL]
    return [suite.by_id[each] for each in ids if each in suite.by_id]


@creates
def generate(
    ctx: Context,
    suite: SuiteName,
    model: str,
    count: int,
    *,
    slice_name: str | None = None,
    like: Pattern | None = None,
    documents: Mapping[str, str] | None = None,
    options: RunOptions = AS_USUAL,
) -> str:
    """Returns the job. A pattern that has been made a slice gives its drafts that tag."""
    source, texts = ctx.stored(suite), dict(documents or {})
    _check(source.suite, count, slice_name)
    if sum(map(len, texts.values())) > limits.DOCUMENT_CHARACTERS:
        raise InputError(
            f"The documents have over {limits.DOCUMENT_CHARACTERS:,} characters. Give fewer."
        )
    for name in (name for name, text in texts.items() if not text.strip()):
        raise InputError(f"{name} is empty. Give a file with text in it.")
    if not source.suite.variables:
        raise InputError("The prompt has no variable for a case to fill. Add one, as {{question}}.")
    budget = ctx.budget(source.suite.definition.gate, options)
    Asker.of(source, model, budget)
    job = GenerateJob(
        suite=source.suite.name,
        model=model,
        count=count,
        slice=slice_name,
        documents=texts,
        **budget.caps,
    )
    if like:
        own = like.slice or like.tag
        slice_name = slice_name or (own if own in source.suite.slices else None)
        job = replace(
            job, like=list(like.cases), about=like.rule[0].lower() + like.rule[1:], slice=slice_name
        )
    return jobs_api.start(ctx, job, source.suite.name, source=source)


def carry_out_generate(ctx: Context, job: GenerateJob, work: Work, **ready: Any) -> Drafted:
    source = ready.get("source") or ctx.find(job.suite)

    def report(done: int) -> None:
        work.report(Progress.of_task("drafting", job.model, done, job.count))

    asker = Asker.of(source, job.model, work.budget)
    found = generating.generate(ctx, source.suite, job, asker, report)
    work.outcome |= {"said": [of_drafts(found)], "is_flawed": not (found.drafts or job.asked)}
    return found


def _check(suite: Suite, count: int, slice_name: str | None) -> None:
    if not 1 <= count <= limits.DRAFTS:
        raise InputError(f"Ask for 1 to {limits.DRAFTS} drafts at a time, not {count}.")
    check_choice("slice", slice_name or ALL, list(suite.slices))
