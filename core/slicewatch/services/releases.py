"""Reading releases, and what people do about them: review, decide again, explain."""

from slicewatch.context import Context, creates
from slicewatch.gate import decide, reviews
from slicewatch.gate.explain.explainer import Explainer
from slicewatch.jobs import lifecycle
from slicewatch.jobs.api import start
from slicewatch.jobs.lifecycle import Work
from slicewatch.model.actor import reads, writes
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.explanation import Explanation
from slicewatch.model.job import ExplainJob
from slicewatch.model.release import Release, ReviewKind
from slicewatch.store import runs
from slicewatch.suites.sources import present_settings


@reads
def compare(ctx: Context, baseline: str, candidate: str) -> Release:
    """Under the suite's present thresholds. It records nothing."""
    settings = present_settings(ctx, runs.get(ctx, candidate).suite)
    return decide.compare(ctx, baseline, candidate, settings)


@creates
def review(ctx: Context, release: str, kind: ReviewKind, name: str, reason: str) -> str:
    reviews.add(ctx, decide.load_release(ctx, release), kind, name, reason)
    return release


@writes
def check_signature(ctx: Context, name: str, reason: str) -> None:
    """For whoever must know before any call is paid for."""
    reviews.signed_reason(ctx.actor, name, reason)


@creates
def record(ctx: Context, baseline: str, candidate: str) -> str:
    """Makes a release of two finished runs."""
    return str(decide.record(ctx, compare(ctx, baseline, candidate)).release)


@creates
def decide_again(ctx: Context, release: str, baseline: str | None = None) -> str:
    return str(decide.decide_again(ctx, decide.load_release(ctx, release), baseline).release)


@creates
def accept_edits(ctx: Context, release: str, name: str, reason: str) -> str:
    """Those that the release shows. Returns the release that follows."""
    shown = decide.load_release(ctx, release)
    return str(decide.accept_and_decide_again(ctx, shown, name, reason).release)


@reads
def explainer(ctx: Context, release: str, repeats: int | None = None) -> Explainer:
    """What explaining would cost, and its result once that is paid."""
    return Explainer(ctx, decide.load_release(ctx, release), repeats)


@creates
def explain(
    ctx: Context,
    release: str,
    repeats: int | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
) -> str:
    found = explainer(ctx, release, repeats)
    budget = ctx.budget(present_settings(ctx, found.release.suite), max_cost, max_calls)
    found.cost.check_against(budget)
    if (last := lifecycle.latest(ctx, release)) and last.is_active:
        raise InputError(f"{release} is being explained already.", remedy("cancel", job=last.job))
    return start(
        ctx, ExplainJob(release=release, repeats=repeats, **budget.caps), release, ready=found
    )


def carry_out_explain(
    ctx: Context, job: ExplainJob, work: Work, ready: Explainer | None = None
) -> Explanation:
    found = ready or explainer(ctx, job.release, job.repeats)
    found.store = ctx
    explanation = found.run(work.budget, work.report)
    work.outcome["said"] = [explanation.headline]
    return explanation
