"""Runs the schedules that are due, each turn once, and reads a suite's drift."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from slicewatch.clock import now
from slicewatch.context import Context, SuiteName, creates
from slicewatch.erasure import api as erasure_api
from slicewatch.erasure.text import tally
from slicewatch.gate import api as gate_api
from slicewatch.jobs import api as jobs_api
from slicewatch.judges import api as judges_api
from slicewatch.judges import audit_set, roster
from slicewatch.judges.calibration import Bars, Calibration
from slicewatch.judges.notices import with_judges
from slicewatch.model.actor import Actor, reads, writes
from slicewatch.model.budget import RunOptions
from slicewatch.model.errors import InputError, SlicewatchError
from slicewatch.model.live import Fall
from slicewatch.model.messages import explained
from slicewatch.monitoring import alerts as monitoring_alerts
from slicewatch.monitoring import drift, follow_up, overview, schedules, watch
from slicewatch.monitoring.watch import Watched
from slicewatch.runs.browse import list_runs
from slicewatch.store import alerts, live, suites
from slicewatch.store import schedules as stored
from slicewatch.store.schema.server import ScheduleRow
from slicewatch.suites.sources import stored_suite
from slicewatch.targets.user_code import describe
from slicewatch.traces import importer, receiver
from slicewatch.traces.traffic import coverage


@dataclass(frozen=True)
class Done:
    schedule: str
    #: A verdict, a judge's state, "covered", "backfill" or "done"; or "error".
    status: str
    outcome: str


@writes
def run_due(ctx: Context) -> list[Done]:
    """However many turns a job has missed, it runs once. Alerts are then brought up to date."""
    done = []
    ctx = ctx.copy_with(actor=Actor("scheduler", "admin"), is_local=False, waits=True)
    with ctx.lock("scheduler") as alone:
        if not alone:
            return []
        for row in schedules.every(ctx):
            if row.last_status == "running":
                _finish(ctx, row, "error", "It was cut off, and waits for its next turn.")
            is_due = row.enabled and row.next_at <= now()
            if is_due and stored.claim(ctx, row, now(), schedules.next_after(row.cron, now())):
                done.append(_finish(ctx, row, *_attempt(ctx, row)))
        receiver.import_quiet(ctx)
        for suite in suites.readable(ctx):
            importer.expire(ctx, suite.name, suite.definition.traces.keep_days)
        monitoring_alerts.review(ctx)
    return done


@writes
def score(ctx: Context, suite: SuiteName) -> Watched:
    source = ctx.stored(suite)
    source = stored_suite(ctx, source.suite.name) if source.file else source  # with its saved cap
    found = watch.take_turn(ctx, source, ctx.on_progress, by_itself=False)
    alerts.settle(ctx, f"live {source.suite.name}", None)
    return found


@writes
def watch_all(ctx: Context, only: str | None = None) -> list[Done]:
    """Returns what failed, which has an alert too."""
    ctx, failed = ctx.copy_with(actor=Actor("scheduler", "admin"), is_local=False), []
    for name in (
        name for name in ([only] if only else suites.names(ctx)) if watch.has_news(ctx, name)
    ):
        status, outcome = _outcome_of(partial(_watch, ctx, name))
        said = (
            f"The traffic of {name} is not being scored. {outcome}" if status == "error" else None
        )
        alerts.settle(ctx, f"live {name}", said)
        failed += [Done(f"live:{name}", status, outcome)] if said else []
    return failed


def _watch(ctx: Context, name: str) -> tuple[str, str]:
    return "done", watch.take_turn(ctx, stored_suite(ctx, name), None, by_itself=True).tally


@creates
def label_disputed(ctx: Context, suite: str, dimension: str) -> str:
    """Returns a new audit set for whoever asks."""
    names = (f"disputed-{dimension.replace(' ', '-')}-{number}" for number in count(1))
    name = next(each for each in names if not audit_set.exists(ctx, each))
    stored = suites.current(ctx, suite)
    return follow_up.draw_disputed(ctx, stored, name, dimension, [ctx.actor.name]).name


@writes
def accept_fall(ctx: Context, fall: str) -> Fall:
    """The slice is watched from its new level on."""
    return watch.accept(ctx, suites.current(ctx, live.get_fall(ctx, fall).suite), fall)


def _attempt(ctx: Context, row: ScheduleRow) -> tuple[str, str]:
    by_kind = {"calibrate": _calibrate, "gate": _gate, "coverage": _check_coverage, "prune": _prune}
    return _outcome_of(partial(by_kind[row.kind], ctx, row))


def _outcome_of(work: Callable[[], tuple[str, str]]) -> tuple[str, str]:
    try:
        return work()
    except SlicewatchError as error:
        return "error", explained(error)
    except Exception as error:  # one job's fault must not stop the others for good
        return "error", f"Internal fault: {describe(error)}"


def _finish(ctx: Context, row: ScheduleRow, status: str, outcome: str) -> Done:
    stored.change(ctx, row.name, last_status=status, last_outcome=outcome)
    failure = f"The scheduled job {row.name} failed. {outcome}" if status == "error" else None
    alerts.settle(ctx, f"job {row.name}", failure)
    return Done(row.name, status, outcome)


def _calibrate(ctx: Context, row: ScheduleRow) -> tuple[str, str]:
    """The version that was calibrated last, and those that suites last ran with."""
    last = schedules.last_calibrations(ctx)[row.subject]
    latest_runs = (run for name in suites.names(ctx) for run in list_runs(ctx, name, 1))
    in_use = {(j.sha, j.dimension) for run in latest_runs for j in with_judges(ctx, run).judges}
    found: list[Calibration] = []
    for version in roster.versions(ctx).get(row.subject, ()):
        for sha, dimension in sorted({(last.judge_sha, last.dimension), *in_use}):
            basis = roster.trust_in(ctx, sha, dimension).basis if sha == version.sha else None
            if basis:
                bars = Bars(basis.min_spearman, basis.min_kappa)
                label, audit = version.label, basis.audit_set
                found += jobs_api.result_of(ctx, judges_api.calibrate(ctx, [label], audit, bars))
    if not found:
        raise InputError(f'"{row.subject}" can\'t be called from here. Calibrate it once yourself.')
    worst = min(found, key=lambda each: ("retired", "undecided", "trusted").index(each.state))
    return worst.state, worst.reasons[0]


def _gate(ctx: Context, row: ScheduleRow) -> tuple[str, str]:
    file = row.options.get("baseline")  # only a command on this machine can have named one
    ctx, source = ctx.copy_with(is_local=bool(file)), stored_suite(ctx, row.subject)
    job = gate_api.gate(
        ctx,
        source,
        row.options["target"],
        file and Path(file),
        row.options["layer"],
        RunOptions(reuse=False),
    )
    release = jobs_api.result_of(ctx, job)
    monitoring_alerts.after_scheduled_gate(ctx, release)
    return release.verdict, f"{release.headline} ({release.release})"


def _check_coverage(ctx: Context, row: ScheduleRow) -> tuple[str, str]:
    found = coverage(ctx, stored_suite(ctx, row.subject).suite)
    monitoring_alerts.after_coverage_check(ctx, found)
    return "backfill" if found.due else "covered" if found.traces else "no data", found.headline


def _prune(ctx: Context, row: ScheduleRow) -> tuple[str, str]:
    gone = erasure_api.prune(ctx, int(row.options["keep_days"]), yes=True).goes
    return "done", f"Pruned {tally(gone) or 'nothing'}."


@reads
def drift_of(ctx: Context, suite: SuiteName, kind: str | None, days: int) -> dict[str, Any]:
    """The four lights, and with `kind` that drift's series."""
    stored = ctx.stored(suite).suite
    found = drift.series(ctx, stored, kind, days, None, None) if kind else []
    return {
        "suite": stored.name,
        "lights": overview.summary(ctx, stored.name).lights,
        "series": found,
    }


@writes
def remove_channel(ctx: Context, name: str) -> None:
    alerts.remove_channel(ctx, monitoring_alerts.find_channel(ctx, name).name)
