"""Drafts of new cases, which count only once a person accepts them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from slicewatch.context import Context, SuiteName, creates
from slicewatch.curation import drafts, generating
from slicewatch.curation.asking import Asker
from slicewatch.curation.variants import variants
from slicewatch.jobs import api as jobs_api
from slicewatch.jobs.lifecycle import Work
from slicewatch.model import limits
from slicewatch.model.actor import writes
from slicewatch.model.case import ALL
from slicewatch.model.curation import VARIANT_KINDS, Drafted, Pattern
from slicewatch.model.errors import InputError
from slicewatch.model.job import GenerateJob
from slicewatch.model.run import Progress
from slicewatch.model.suite import Suite
from slicewatch.reports.curation import of_drafts
from slicewatch.runs.browse import check_choice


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
    _check(found, count, slice_name)
    for kind in kinds:
        check_choice("variant", kind, VARIANT_KINDS)
    ids = like.cases if like else found.slices[slice_name or ALL]
    cases = [found.by_id[each] for each in ids if each in found.by_id]
    return drafts.keep_variants(ctx, found, variants(found, cases, kinds or VARIANT_KINDS), count)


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
    max_cost: float | None = None,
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
    budget = ctx.budget(source.suite.definition.gate, max_cost, None)
    Asker(source, model, budget)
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

    asker = Asker(source, job.model, work.budget)
    found = generating.generate(ctx, source.suite, job, asker, report)
    work.outcome |= {"said": [of_drafts(found)], "is_flawed": not found.drafts}
    return found


def _check(suite: Suite, count: int, slice_name: str | None) -> None:
    if not 1 <= count <= limits.DRAFTS:
        raise InputError(f"Ask for 1 to {limits.DRAFTS} drafts at a time, not {count}.")
    check_choice("slice", slice_name or ALL, list(suite.slices))
