"""Commands that get a user started."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import admin, reports
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit


def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path(),
    example: Annotated[
        str, Option(metavar="NAME", help="starter, rag, agent, classifier or judge.")
    ] = "starter",
    as_json: options.Json = False,
    db: options.UnusedDb = None,
) -> None:
    """Write a small suite that runs as it is, to edit into your own."""
    from slicewatch.frontends.init import write_example

    written = write_example(folder, example)
    if as_json:
        return screen.print_json({"files": [str(path) for path in written]})
    suite = shlex.quote(str(folder / "suite.yaml"))
    return print(
        f"Wrote {', '.join(map(str, written))}. Next:\n\n"
        f"  slicewatch baseline pin {suite} --target current\n"
        f"  slicewatch gate {suite} --target next\n"
        "  slicewatch ui"
    )


def ui(
    suites: options.SuitesToStore = None,
    port: options.Port = options.DEFAULT_PORT,
    browser: options.Browser = True,
    db: options.Db = None,
) -> None:
    """Open the dashboard. It listens on this machine only."""
    from slicewatch.frontends import server

    ctx = screen.context(db)
    slicewatch.suites.api.keep_all(ctx, suites or ())
    server.serve(ctx, server.Listening(port), open_browser=browser)


def demo(
    ui: Annotated[bool, Option(help="Open the dashboard afterwards.")] = True,
    port: options.Port = options.DEFAULT_PORT,
    browser: options.Browser = True,
    as_json: options.Json = False,
    db: Annotated[
        str | None,
        Option("--db", metavar="PATH", help="The demo's own store. Default: .slicewatch/demo.db."),
    ] = None,
) -> None:
    """Block a bad release of a sample support bot. Needs no key and no network."""
    from slicewatch.frontends import server
    from slicewatch.frontends.demo.story import DEFAULT_STORE, TOUR, run_demo

    with screen.in_workspace(db or DEFAULT_STORE) as workspace:
        release, ctx = run_demo(workspace), workspace._context
    if as_json:
        screen.print_json(release.to_dict())
    else:
        reports.terminal_releases.print_release(screen.console(), release)
        print(TOUR)
        reports.terminal.say(
            screen.console(), f"This is sample data, kept in {ctx.location}.", "dim"
        )
    if ui:
        server.serve(ctx, server.Listening(port), open_browser=browser)


def doctor(
    suites: Annotated[
        list[str] | None, Argument(metavar="SUITE", help="Suite files to check besides the stored.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Check the store, providers, keys and local models. Exits 1 if something is wrong."""
    with screen.working(db) as ctx:
        checks = admin.api.examine(ctx, suites or ())
    healthy = all(each.status == "ok" for each in checks)
    if as_json:
        screen.print_json({"ok": healthy, "checks": checks})
    for each in () if as_json else checks:
        reports.terminal.say_status(screen.console(), each.status, f"{each.subject}: {each.detail}")
    sys.exit(Exit.DONE if healthy else Exit.BLOCK)
