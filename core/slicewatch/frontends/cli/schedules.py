"""Commands over scheduled jobs."""

import sys
from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import admin, monitoring, reports, suites
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import printable, when

Name = Annotated[str, Argument(metavar="NAME", help='As "jobs list" shows it.')]


def add(
    kind: Annotated[str, Argument(metavar="JOB", help="calibrate, gate, coverage or prune.")],
    subject: Annotated[
        str, Argument(metavar="SUBJECT", help="The judge, or the suite.", show_default=False)
    ] = "",
    cron: Annotated[
        str | None, Option(metavar="TIME", help="In UTC. Default: weekly, 02:00 or 06:00.")
    ] = None,
    target: options.Target = None,
    layer: options.Layer = "full",
    keep_days: Annotated[int | None, Option(metavar="N", help="For prune.")] = None,
    db: options.Db = None,
) -> None:
    """Schedule a job, or change its time."""
    ctx = screen.context(db)
    if not subject and kind in ("calibrate", "gate", "coverage"):
        raise InputError(f'Name the judge or the suite, as in "slicewatch jobs add {kind} NAME".')
    name = suites.api.stored(ctx, subject).name if kind in ("gate", "coverage") else subject
    row = monitoring.schedules.save(
        ctx, kind, name, cron, target=target, layer=layer, keep_days=keep_days
    )
    print(printable(f"Scheduled {row.name}. It is next due {when(row.next_at)}."))


def list_jobs(as_json: options.Json = False, db: options.Db = None) -> None:
    """List schedules with each one's last outcome, and the latest jobs."""
    ctx = screen.context(db)
    rows, jobs = monitoring.schedules.every(ctx), slicewatch.jobs.api.recent(ctx)
    if as_json:
        listed = [vars(job) | {"kind": job.spec.kind} for job in jobs]
        return screen.print_json({"schedules": [row.model_dump() for row in rows], "jobs": listed})
    shown = (
        [r.name, r.cron, when(r.next_at) if r.enabled else "off", r.last_outcome or "never run"]
        for r in rows
    )
    reports.terminal.print_table(screen.console(), ["name", "cron", "next", "last"], shown)
    recent = ([j.job, j.spec.kind, j.subject, when(j.created_at), j.status] for j in jobs)
    return reports.terminal.print_table(
        screen.console(), ["job", "kind", "of", "started", "status"], recent
    )


def remove(name: Name, db: options.Db = None) -> None:
    """End a schedule. "jobs add" starts it again."""
    monitoring.schedules.remove(screen.context(db), name)
    print("It will not run again.")


def run_due(as_json: options.Json = False, db: options.Db = None) -> None:
    """Run what is due and send alerts, for cron. Exits 1 if a job or a delivery failed."""
    with screen.working(db) as ctx:
        done = monitoring.api.run_due(admin.api.existing(ctx))
        waiting = monitoring.alerts.deliver(ctx)
    lines = [f"{each.schedule}: {each.outcome}" for each in done]
    lines += [f'Undelivered alerts: {waiting}. "slicewatch alerts list" says why.'] * bool(waiting)
    if as_json or lines:  # cron mails whatever is printed
        screen.print_lines({"jobs": done, "undelivered": waiting} if as_json else None, lines)
    failed = waiting or any(each.status == "error" for each in done)
    sys.exit(Exit.BLOCK if failed else Exit.DONE)
