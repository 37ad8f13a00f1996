"""Commands that serve a team: the server, its tokens, alerts and schedules."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch import admin, jobs, monitoring, reports, store, suites
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import printable, when

TokenName = Annotated[str, Argument(metavar="NAME", help="The audit log shows it.")]
ChannelName = Annotated[str, Argument(metavar="NAME", help="The channel's name.")]
ScheduleName = Annotated[str, Argument(metavar="NAME", help='As "jobs list" shows it.')]


def serve(
    files: options.SuitesToStore = None,
    port: options.Port = options.DEFAULT_PORT,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    sign_in: Annotated[
        Path | None, Option(metavar="FILE", help="The OIDC provider, and who has which role.")
    ] = None,
    allow_anonymous: Annotated[
        bool, Option("--allow-anonymous", help="Let anyone who can reach --host be an admin.")
    ] = False,
    browser: options.Browser = False,
    db: options.Db = None,
) -> None:
    """Start the dashboard, the HTTP API and the scheduler, on one port."""
    from slicewatch.frontends import server

    listening = server.Listening.checked(host, port, sign_in, anonymous=allow_anonymous)
    ctx = screen.context(db)
    suites.api.keep_all(ctx, files or ())
    server.serve(ctx, listening, open_browser=browser, unattended=True)


def mcp(files: options.SuitesToStore = None, db: options.Db = None) -> None:
    """Serve the store to an agent over MCP, on standard input and output."""
    from slicewatch.frontends.mcp import build

    ctx = screen.context(db)
    suites.api.keep_all(ctx, files or ())
    build(ctx.copy_with(is_local=False, waits=False)).run()


def create_token(
    name: TokenName,
    scope: Annotated[str, Option(metavar="WORD", help="read, write, ci or feedback.")] = "read",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Make a token and print it. It is never shown again."""
    token = store.tokens.create(screen.context(db), name, scope)
    screen.print_lines({"name": name, "scope": scope, "token": token} if as_json else None, [token])


def list_tokens(as_json: options.Json = False, db: options.Db = None) -> None:
    """List tokens."""
    rows = store.tokens.every(screen.context(db))
    document = {"tokens": [row.model_dump(exclude={"sha"}) for row in rows]}
    lines = [f"{row.name}: {'revoked' if row.revoked_at else row.scope}" for row in rows]
    screen.print_lines(document if as_json else None, lines or ["There is no token."])


def revoke_token(name: TokenName, db: options.Db = None) -> None:
    """End a token at once."""
    store.tokens.revoke(screen.context(db), name)
    print(f'Revoked "{name}".')


def add_channel(
    name: ChannelName,
    kind: Annotated[str, Option(metavar="K", help="pagerduty, slack or webhook.")],
    address: Annotated[
        str, Option(metavar="URL", help="Without it, a Slack or webhook address is asked for.")
    ] = "",
    key: Annotated[
        bool, Option("--key", help="Ask for a secret that signs a webhook's body.")
    ] = False,
    yes: options.Yes = False,
    db: options.Db = None,
) -> None:
    """Save a channel. Its address and key are asked for, or read from standard input."""
    ctx = screen.context(db)
    for old in (each for each in store.alerts.channels(ctx) if each.name == name):
        screen.ask_before_replacing(f'This replaces "{name}", {old.kind} at {old.host}.', yes)
    address = address or (screen.ask_secret("Address") if kind in ("slack", "webhook") else "")
    secret = screen.ask_secret("Key") if key or kind == "pagerduty" else ""
    saved = monitoring.alerts.save_channel(ctx, name, kind, address, secret)
    print(f'Saved "{name}" at {saved.host}. To try it: slicewatch alerts test {name}')


def list_alerts(as_json: options.Json = False, db: options.Db = None) -> None:
    """List open alerts, undelivered ones, and the channels."""
    ctx = screen.context(db)
    found = store.alerts.open_alerts(ctx)
    waiting = [each for each, _ in store.alerts.undelivered(ctx)]
    channels = [row.model_dump(exclude={"sealed"}) for row in store.alerts.channels(ctx)]
    lines = [
        *([f"Alert {each.id}: {each.message}" for each in found] or ["No alert is open."]),
        *(
            f"Alert {d.alert} has not reached {d.channel}: {d.error or 'not tried'}"
            for d in waiting
        ),
        *("Channel {name}: {kind} at {host}".format(**each) for each in channels),
    ]
    document = {"alerts": found, "undelivered": waiting, "channels": channels}
    screen.print_lines(document if as_json else None, lines)


def send_test(name: ChannelName, db: options.Db = None) -> None:
    """Send a test to a channel."""
    monitoring.alerts.send_test(screen.context(db), name)
    print(f'"{name}" took the test.')


def remove_channel(name: ChannelName, db: options.Db = None) -> None:
    """Forget a channel."""
    monitoring.api.remove_channel(screen.context(db), name)
    print(f'Removed "{name}".')


def resolve(
    number: Annotated[int, Argument(metavar="ALERT", help="Its number.")], db: options.Db = None
) -> None:
    """Resolve an alert whose cause won't clear by itself."""
    ctx = screen.context(db)
    monitoring.alerts.dismiss(ctx, number)
    monitoring.alerts.deliver(ctx)
    print("Resolved.")


def add_schedule(
    kind: Annotated[str, Argument(metavar="JOB", help="calibrate, gate, coverage or prune.")],
    subject: Annotated[
        str, Argument(metavar="SUBJECT", help="The judge, or the suite.", show_default=False)
    ] = "",
    cron: Annotated[
        str | None, Option(metavar="TIME", help="In UTC. Default: weekly, 02:00 or 06:00.")
    ] = None,
    target: options.Target = None,
    layer: Annotated[
        str | None, Option(metavar="LAYER", help="smoke, full or replay. At first: full.")
    ] = None,
    keep_days: Annotated[int | None, Option(metavar="N", help="For prune.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="For gate. At first: the pinned one.")
    ] = None,
    db: options.Db = None,
) -> None:
    """Schedule a job, or change what is given of its schedule."""
    ctx = screen.context(db)
    if not subject and kind in ("calibrate", "gate", "coverage"):
        raise InputError(f'Name the judge or the suite, as in "slicewatch jobs add {kind} NAME".')
    name = suites.api.stored(ctx, subject).name if kind in ("gate", "coverage") else subject
    row = monitoring.schedules.save(
        ctx, kind, name, cron, target=target, layer=layer, keep_days=keep_days, baseline=baseline
    )
    print(printable(f"Scheduled {row.name}. It is next due {when(row.next_at)}."))


def list_jobs(as_json: options.Json = False, db: options.Db = None) -> None:
    """List schedules with each one's last outcome, and the latest jobs."""
    ctx = screen.context(db)
    rows, recent = monitoring.schedules.every(ctx), jobs.api.recent(ctx)
    if as_json:
        listed = [vars(job) | {"kind": job.spec.kind} for job in recent]
        return screen.print_json({"schedules": [row.model_dump() for row in rows], "jobs": listed})
    shown = (
        [r.name, r.cron, when(r.next_at) if r.enabled else "off", r.last_outcome or "never run"]
        for r in rows
    )
    reports.terminal.print_table(["name", "cron", "next", "last"], shown)
    started = ([j.job, j.spec.kind, j.subject, when(j.created_at), j.status] for j in recent)
    return reports.terminal.print_table(["job", "kind", "of", "started", "status"], started)


def remove_schedule(name: ScheduleName, db: options.Db = None) -> None:
    """End a schedule. "jobs add" starts it again."""
    monitoring.schedules.remove(screen.context(db), name)
    print("It will not run again.")


def run_due(as_json: options.Json = False, db: options.Db = None) -> None:
    """Run what is due and send alerts, for cron. Exits 1 if a job or a delivery failed."""
    with screen.working(db) as ctx:
        done = monitoring.api.run_due(admin.api.existing(ctx)) + monitoring.api.watch_all(ctx)
        waiting = monitoring.alerts.deliver(ctx)
    lines = [f"{each.schedule}: {each.outcome}" for each in done]
    lines += [f'Undelivered alerts: {waiting}. "slicewatch alerts list" says why.'] * bool(waiting)
    if as_json or lines:  # cron mails whatever is printed
        screen.print_lines({"jobs": done, "undelivered": waiting} if as_json else None, lines)
    failed = waiting or any(each.status == "error" for each in done)
    sys.exit(Exit.BLOCK if failed else Exit.DONE)
