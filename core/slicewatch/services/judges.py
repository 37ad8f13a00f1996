"""Writing judges, and holding them against people."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta

from slicewatch.clock import now
from slicewatch.execution import jobs
from slicewatch.execution.jobs import Work
from slicewatch.execution.source import SuiteSource
from slicewatch.judges import roster, trust
from slicewatch.judges import standings as all_standings
from slicewatch.judges.calibrate import calibrate as calibrate_one
from slicewatch.model.calibration import Bars, Calibration
from slicewatch.model.job import CalibrateJob
from slicewatch.monitoring.delivery import deliver
from slicewatch.scorers.cosine import BLIND_SPOTS as BLIND_SPOTS
from slicewatch.scorers.judge import SIMILARITY as SIMILARITY
from slicewatch.scorers.judge import Judge as Judge
from slicewatch.services.context import Context, Name, creates, reads, writes
from slicewatch.services.jobs import resume, start
from slicewatch.store import judges

_WORTH_RESUMING = timedelta(hours=24)

standings = reads(all_standings.standings)
history = reads(trust.history)
read_suites = reads(roster.read_suites)
edited = reads(judges.edited)
save = writes(roster.save_judge)


@creates
def calibrate(
    ctx: Context,
    names: Sequence[str],
    audit_set: str,
    bars: Bars,
    suite: Name | None = None,
    *,
    may_retire: bool = True,
) -> str:
    """If the same calibration was cut short within a day, that one goes on."""
    source = ctx.stored(suite) if suite else None
    spec = CalibrateJob(
        judges=list(names),
        audit_set=audit_set,
        suite=source.suite.name if source else None,
        bars=asdict(bars),
        may_retire=may_retire,
    )
    last = jobs.latest(ctx, audit_set, kind=spec.kind)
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
            on_progress=work.report,
        )
        for name in job.judges
    ]
    deliver(ctx)
    work.outcome["said"] = [f'The judge "{each.judge}" is {each.state}.' for each in found]
    return found
