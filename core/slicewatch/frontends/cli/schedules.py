"""Commands over scheduled jobs."""

import sys
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
from slicewatch.frontends.cli.outcomes import Exit

Name = Annotated[str, Argument(metavar="NAME", help='As "jobs list" shows it.')]


def add(
    kind: Annotated[str, Argument(metavar="JOB", help="calibrate, gate or coverage.")],
    subject: Annotated[str, Argument(metavar="SUBJECT", help="The judge, or the suite.")],
    cron: Annotated[
        str | None, Option(metavar="TIME", help="In UTC. Default: weekly, 02:00 or 06:00.")
    ] = None,
    target: options.Target = None,
    layer: options.Layer = "full",
    db: options.Db = None,
) -> None:
    """Schedule a job, or change its time."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.phrases import printable, when
    from slicewatch.monitoring import schedules

    workspace = Workspace(db)
    name = workspace._stored(subject).suite.name if kind in ("gate", "coverage") else subject
    row = schedules.save(workspace._store, kind, name, cron, target=target, layer=layer)
    print(printable(f"Scheduled {row.name}. It is next due {when(row.next_at)}."))


def list_jobs(as_json: options.Json = False, db: options.Db = None) -> None:
    """List schedules, with each one's last outcome."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.phrases import when
    from slicewatch.monitoring import schedules
    from slicewatch.reports import terminal

    rows = schedules.every(Workspace(db)._store)
    if as_json:
        return screen.print_json({"schedules": [row.model_dump() for row in rows]})
    shown = (
        [r.name, r.cron, when(r.next_at) if r.enabled else "off", r.last_outcome or "never run"]
        for r in rows
    )
    return terminal.print_table(screen.console(), ["name", "cron", "next", "last"], shown)


def remove(name: Name, db: options.Db = None) -> None:
    """End a schedule. "jobs add" starts it again."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.monitoring import schedules

    schedules.remove(Workspace(db)._store, name)
    print("It will not run again.")


def run_due(as_json: options.Json = False, db: options.Db = None) -> None:
    """Run what is due and send alerts, for cron. Exits 1 if a job or a delivery failed."""
    from slicewatch.frontends.cli import screen
    from slicewatch.monitoring import delivery, due

    with screen.working(db) as workspace:
        done = due.run_due(workspace._needed_store, workspace._on_progress)
        waiting = delivery.deliver(workspace._store)
    lines = [f"{each.schedule}: {each.outcome}" for each in done]
    lines += [f'Undelivered alerts: {waiting}. "slicewatch alerts list" says why.'] * bool(waiting)
    if as_json or lines:  # cron mails whatever is printed
        screen.print_lines({"jobs": done, "undelivered": waiting} if as_json else None, lines)
    failed = waiting or any(each.status == "error" for each in done)
    sys.exit(Exit.BLOCK if failed else Exit.DONE)
