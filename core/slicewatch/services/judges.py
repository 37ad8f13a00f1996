"""Writing judges, and holding them against people."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from itertools import chain

from slicewatch.clock import now
from slicewatch.context import Context, SuiteName, creates
from slicewatch.jobs import lifecycle
from slicewatch.jobs.api import resume, start
from slicewatch.jobs.lifecycle import Work
from slicewatch.judges import audit_set as audit_sets
from slicewatch.judges.calibrate import calibrate as calibrate_one
from slicewatch.model.actor import reads
from slicewatch.model.audit_set import Item
from slicewatch.model.calibration import Bars, Calibration, JudgedItem
from slicewatch.model.job import CalibrateJob
from slicewatch.monitoring.delivery import deliver
from slicewatch.runs.plan import SuiteSource

_WORTH_RESUMING = timedelta(hours=24)


@reads
def disagreements(ctx: Context, found: Calibration) -> list[tuple[Item, JudgedItem]]:
    """All of them, widest first, each with the item as it was calibrated on."""
    frozen = audit_sets.load_frozen(ctx, found.audit_set, found.audit_sha)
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
            on_progress=work.report,
        )
        for name in job.judges
    ]
    deliver(ctx)
    work.outcome["said"] = [f'The judge "{each.judge}" is {each.state}.' for each in found]
    return found
