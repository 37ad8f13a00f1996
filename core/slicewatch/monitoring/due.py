"""Runs the jobs that are due. A turn is claimed before it starts, so none is ever run twice."""

from dataclasses import dataclass

from slicewatch._util.clock import now
from slicewatch.execution.browse import list_runs
from slicewatch.execution.plan import plan_run
from slicewatch.gate import baselines, layers
from slicewatch.judges import roster, trust
from slicewatch.judges.calibrate import calibrate
from slicewatch.judges.notices import with_judges
from slicewatch.model.actor import Actor, acting_as
from slicewatch.model.calibration import Bars
from slicewatch.model.errors import InputError, SlicewatchError
from slicewatch.model.run import OnProgress
from slicewatch.monitoring import causes, schedules
from slicewatch.store import alerts, suites
from slicewatch.store import schedules as stored
from slicewatch.store.database import Store
from slicewatch.store.schema import ScheduleRow
from slicewatch.suites.sources import stored_suite
from slicewatch.targets.user_code import describe
from slicewatch.traces import importer, receiver
from slicewatch.traces.coverage import coverage


@dataclass(frozen=True)
class Done:
    schedule: str
    #: A verdict, a judge's state, "covered" or "backfill"; or "error".
    status: str
    outcome: str


def run_due(store: Store, on_progress: OnProgress | None = None) -> list[Done]:
    """However many turns a job has missed, it runs once. Alerts are then brought up to date."""
    done = []
    with acting_as(Actor("scheduler")), store.lock("scheduler") as alone:
        if not alone:
            return []
        for row in schedules.every(store):
            if row.last_status == "running":
                _finish(store, row, "error", "It was cut off, and waits for its next turn.")
            is_due = row.enabled and row.next_at <= now()
            if is_due and stored.claim(store, row, now(), schedules.next_after(row.cron, now())):
                done.append(_finish(store, row, *_attempt(store, row, on_progress)))
        receiver.import_quiet(store)
        for name in suites.names(store):
            importer.expire(store, name, suites.current(store, name).definition.traces.keep_days)
        causes.review(store)
    return done


def _attempt(store: Store, row: ScheduleRow, on_progress: OnProgress | None) -> tuple[str, str]:
    job = {"calibrate": _calibrate, "gate": _gate, "coverage": _check_coverage}[row.kind]
    try:
        return job(store, row, on_progress)
    except SlicewatchError as error:
        return "error", str(error)
    except Exception as error:  # one job's fault must not stop the others for good
        return "error", f"Internal fault: {describe(error)}"


def _finish(store: Store, row: ScheduleRow, status: str, outcome: str) -> Done:
    stored.change(store, row.name, last_status=status, last_outcome=outcome)
    failure = f"The scheduled job {row.name} failed. {outcome}" if status == "error" else None
    alerts.settle(store, f"job {row.name}", failure)
    return Done(row.name, status, outcome)


def _calibrate(store: Store, row: ScheduleRow, on_progress: OnProgress | None) -> tuple[str, str]:
    """The version that was calibrated last, and those that suites last ran with."""
    last = schedules.last_calibrations(store)[row.subject]
    latest_runs = (run for name in suites.names(store) for run in list_runs(store, name, 1))
    in_use = {(j.sha, j.dimension) for run in latest_runs for j in with_judges(store, run).judges}
    found = []
    for version in roster.versions(store).get(row.subject, ()):
        for sha, dimension in sorted({(last.judge_sha, last.dimension), *in_use}):
            basis = trust.trust_in(store, sha, dimension).basis if sha == version.sha else None
            if basis:
                bars = Bars(basis.min_spearman, basis.min_kappa)
                label, audit = version.label, basis.audit_set
                found.append(calibrate(store, label, audit, bars=bars, on_progress=on_progress))
    if not found:
        raise InputError(f'"{row.subject}" can\'t be called from here. Calibrate it once yourself.')
    worst = min(found, key=lambda each: ("retired", "undecided", "trusted").index(each.state))
    return worst.state, worst.reasons[0]


def _gate(store: Store, row: ScheduleRow, on_progress: OnProgress | None) -> tuple[str, str]:
    plan = plan_run(stored_suite(store, row.subject), row.options["target"])
    plan.check()
    baseline, budget = baselines.pinned_run(store, row.subject), plan.suite.definition.gate.budget()
    layer = layers.checked_layer(row.options["layer"])
    run = layers.prepare(store, plan, baseline, layer, budget, reuse=False)
    release = layers.carry_out(store, run, plan, budget, on_progress)
    causes.after_scheduled_gate(store, release)
    return release.verdict, f"{release.headline} ({release.release})"


def _check_coverage(store: Store, row: ScheduleRow, _: OnProgress | None) -> tuple[str, str]:
    found = coverage(store, stored_suite(store, row.subject).suite)
    causes.after_coverage_check(store, found)
    return "backfill" if found.due else "covered" if found.traces else "no data", found.headline
