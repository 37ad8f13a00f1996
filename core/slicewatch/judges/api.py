"""Calibrating judges, and drawing and importing the audit sets that they are held against."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from itertools import chain
from typing import Any

from slicewatch.clock import now
from slicewatch.compare import preferences
from slicewatch.context import Context, SuiteName, creates
from slicewatch.disk.tables.table import Table
from slicewatch.jobs import lifecycle
from slicewatch.jobs.api import resume, start
from slicewatch.jobs.lifecycle import Work
from slicewatch.judges import audit_draw, audit_import, audit_set, roster, spot_draw, tuning
from slicewatch.judges.audit_set import AuditSet, Item, Sheet
from slicewatch.judges.calibrate import calibrate as calibrate_one
from slicewatch.judges.calibration import Bars, Calibration, JudgedItem
from slicewatch.judges.tuning import Tuning
from slicewatch.model.actor import for_anyone, for_raters, reads, writes
from slicewatch.model.budget import Budget, CapReached, RunOptions
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.job import CalibrateJob, TuneJob
from slicewatch.model.messages import warn
from slicewatch.monitoring.alerts import deliver
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import audit_sets, comparisons, releases
from slicewatch.store import jobs as stored_jobs

_WORTH_RESUMING = timedelta(hours=24)


@reads
def disagreements(ctx: Context, found: Calibration) -> list[tuple[Item, JudgedItem]]:
    """All of them, widest first, each with the item as it was calibrated on."""
    frozen = audit_set.load_frozen(ctx, found.audit_set, found.audit_sha)
    items = {item.id: item for item in frozen.sheet.items}
    # Against yes-or-no labels only a wrong verdict counts, and those are the widest.
    widest = sorted(found.scores, key=lambda each: -abs(each.judge - each.people))
    if found.binary and not found.leanings:
        wrong = {0.0: found.confusion[0][1], 1.0: found.confusion[1][0]}
        of_label = ([e for e in widest if e.people == label][:n] for label, n in wrong.items())
        widest = sorted(chain(*of_label), key=lambda each: -abs(each.judge - each.people))
    return [(items[e.item], e) for e in widest if not math.isclose(e.judge, e.people)]


@creates
def calibrate(
    ctx: Context,
    names: Sequence[str],
    audit_set: str,
    bars: Bars,
    suite: SuiteName | None = None,
    *,
    may_retire: bool = True,
    judge_scale: str | None = None,
) -> str:
    """If the same calibration was cut short within a day, that one goes on."""
    source = ctx.stored(suite) if suite else None
    spec = CalibrateJob(
        judges=list(names),
        audit_set=audit_set,
        suite=source.suite.name if source else None,
        bars=asdict(bars),
        may_retire=may_retire,
        judge_scale=judge_scale,
    )
    last = lifecycle.latest(ctx, audit_set, kind=spec.kind)
    if (
        last
        and last.spec == spec
        and last.is_resumable
        and now() - last.created_at < _WORTH_RESUMING
    ):
        return resume(ctx, last.job).job
    return start(ctx, spec, audit_set, source=source)


def carry_out_calibrate(
    ctx: Context, job: CalibrateJob, work: Work, source: SuiteSource | None = None
) -> list[Calibration]:
    source = source or (ctx.find(job.suite) if job.suite else None)
    found = [
        calibrate_one(
            ctx,
            name,
            job.audit_set,
            source=source,
            bars=Bars(**job.bars),
            may_retire=job.may_retire,
            judge_scale=job.judge_scale,
            budget=work.budget,
            on_progress=work.report,
        )
        for name in job.judges
    ]
    deliver(ctx)
    work.outcome["said"] = [
        f'This calibration of "{each.judge}" was undecided, and changed nothing.'
        if each.state == "undecided"
        else f'The judge "{each.judge}" is {each.state}.'
        for each in found
    ]
    work.outcome["is_flawed"] = any(each.state != "trusted" for each in found)
    return found


@creates
def tune(
    ctx: Context,
    judge: str,
    audit_set: str,
    suite: SuiteName | None = None,
    max_cost: float | None = None,
) -> str:
    """Returns the job. If the same one was cut short, that goes on."""
    version = tuning.tunable(roster.find(ctx, judge, ctx.stored(suite) if suite else None), judge)
    spec = TuneJob(judge=version.label, audit_set=audit_set, max_cost=max_cost)
    last = lifecycle.latest(ctx, audit_set, kind=spec.kind)
    if last and replace(last.spec, max_cost=max_cost) == spec:
        if last.is_active:
            raise InputError(f"{judge} is being tuned already.", remedy("cancel", job=last.job))
        if last.is_resumable:
            return resume(ctx, last.job, RunOptions(max_cost=max_cost)).job
    tuning.split(ctx, version, audit_set).cost(ctx, version).check_against(Budget(max_cost))
    return start(ctx, spec, audit_set)


def carry_out_tune(ctx: Context, job: TuneJob, work: Work) -> Tuning:
    version = tuning.tunable(roster.find(ctx, job.judge), job.judge)
    try:
        found = tuning.tune(ctx, version, job.audit_set, work.budget, work.report)
    except CapReached as cause:
        raise InputError(str(cause), remedy("resume", job=ctx.job)) from None
    work.outcome |= {"said": found.lines, "result": asdict(found), "is_flawed": not found.is_better}
    return found


@reads
def last_tuning(ctx: Context, judge: str, audit_set: str) -> Tuning | None:
    done = stored_jobs.newest_first(ctx, kind=TuneJob.kind, subject=audit_set)
    return next((Tuning(**e.result) for e in done if e.result.get("judge") == judge), None)


@creates
def serve_labels(ctx: Context, name: str, wanted: int) -> int:
    """Draws more from its run until so many wait for a label. Returns how many do."""
    audit = audit_set.load(ctx, name)
    waiting = sum(not audit.values(each) for each in audit.sheet.items)
    return waiting + (audit_draw.extend(ctx, audit, wanted - waiting) if wanted > waiting else 0)


@for_anyone
def audit_set_names(ctx: Context) -> list[str]:
    return [row.name for row in audit_sets.every(ctx)]


@for_raters
def sheet(ctx: Context, name: str) -> Sheet:
    return audit_set.load_sheet(ctx, audit_sets.get(ctx, name).sheet)


@creates
def draw_audit_set(ctx: Context, /, run: str, name: str, dimension: str, **choices: Any) -> str:
    """`run` may be a comparison, whose pairs are drawn, or a release, for a spot check."""
    if run.startswith("rel-"):
        if "seed" in choices:
            raise InputError("A spot check's cases are fixed by its release. Leave the seed out.")
        return spot_draw.draw(ctx, releases.decided(ctx, run), name, dimension, **choices).name
    if comparisons.is_an_id(run):
        return preferences.draw_pairs(ctx, run, name, **choices).name
    return audit_draw.draw(ctx, run, name, dimension, **choices).name


@creates
def open_labelling(ctx: Context, release: str, dimension: str) -> str:
    """The audit set with the answers that a hold waits for, which is drawn if it is not there."""
    held = releases.decided(ctx, release)
    return spot_draw.draw(ctx, held, spot_draw.name_for(held, dimension), dimension).name


@reads
def waiting_for(ctx: Context, audit: AuditSet) -> str | None:
    """The latest release of the candidate that a spot check was drawn from."""
    is_of_one = audit.sheet.is_spot_check and audit.run
    latest = releases.newest_first(ctx, candidate_run=audit.run, limit=1) if is_of_one else []
    return latest[0].id if latest else None


@reads
def likely_name(ctx: Context, table: Table) -> str:
    """For an upload: an export goes back to its own set, whatever its file is called."""
    own = audit_import.set_it_came_from(ctx, table)
    return own or table.source.rpartition(".")[0].removesuffix("-labels")


@reads
def plan_import(
    ctx: Context, table: Table, mapping: Mapping[str, str], asked: audit_import.Choices
) -> audit_import.AuditImport:
    return audit_import.plan(ctx.if_it_exists, table, mapping, asked)


@writes
def import_planned(ctx: Context, planned: audit_import.AuditImport) -> AuditSet:
    audit = planned.carry_out(ctx)
    if planned.replaces_since:
        warn("left_out", cause=planned.summary)
    return audit
