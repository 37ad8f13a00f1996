"""Commands over alerts and their channels."""

from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options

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
    from slicewatch.frontends.cli.screen import ask_secret
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.monitoring import channels

    address = address or (ask_secret("Address") if kind in ("slack", "webhook") else "")
    secret = ask_secret("Key") if key or kind == "pagerduty" else ""
    saved = channels.save(Workspace(db)._store, name, kind, address, secret)
    print(f'Saved "{name}" at {saved.host}. To try it: slicewatch alerts test {name}')


def list_alerts(as_json: options.Json = False, db: options.Db = None) -> None:
    """List open alerts, undelivered ones, and the channels."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import alerts

    store = Workspace(db)._store
    found, waiting = alerts.open_alerts(store), [each for each, _ in alerts.undelivered(store)]
    channels = [row.model_dump(exclude={"sealed"}) for row in alerts.channels(store)]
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
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.monitoring import channels

    channels.send_test(Workspace(db)._store, name)
    print(f'"{name}" took the test.')


def remove(name: Name, db: options.Db = None) -> None:
    """Forget a channel."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.monitoring import channels
    from slicewatch.store import alerts

    store = Workspace(db)._store
    alerts.remove_channel(store, channels.find(store, name).name)
    print(f'Removed "{name}".')


def resolve(
    number: Annotated[int, Argument(metavar="ALERT", help="Its number.")], db: options.Db = None
) -> None:
    """Resolve an alert whose cause won't clear by itself."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.monitoring import causes, delivery

    store = Workspace(db)._store
    causes.dismiss(store, number)
    delivery.deliver(store)
    print("Resolved.")
