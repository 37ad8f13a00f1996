"""Commands over alerts and their channels."""

from typing import Annotated

from typer import Argument, Option

from slicewatch import monitoring, store
from slicewatch.frontends.cli import options, screen

Name = Annotated[str, Argument(metavar="NAME", help="The channel's name.")]


def add(
    name: Name,
    kind: Annotated[str, Option(metavar="K", help="pagerduty, slack or webhook.")],
    address: Annotated[
        str, Option(metavar="URL", help="Without it, a Slack or webhook address is asked for.")
    ] = "",
    key: Annotated[
        bool, Option("--key", help="Ask for a secret that signs a webhook's body.")
    ] = False,
    db: options.Db = None,
) -> None:
    """Save a channel. Its address and key are asked for, or read from standard input."""
    address = address or (screen.ask_secret("Address") if kind in ("slack", "webhook") else "")
    secret = screen.ask_secret("Key") if key or kind == "pagerduty" else ""
    saved = monitoring.alerts.save_channel(screen.context(db), name, kind, address, secret)
    print(f'Saved "{name}" at {saved.host}. To try it: slicewatch alerts test {name}')


def list_alerts(as_json: options.Json = False, db: options.Db = None) -> None:
    """List open alerts, undelivered ones, and the channels."""
    ctx = screen.context(db)
    found, waiting = (
        store.alerts.open_alerts(ctx),
        [each for each, _ in store.alerts.undelivered(ctx)],
    )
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


def send_test(name: Name, db: options.Db = None) -> None:
    """Send a test to a channel."""
    monitoring.alerts.send_test(screen.context(db), name)
    print(f'"{name}" took the test.')


def remove(name: Name, db: options.Db = None) -> None:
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
