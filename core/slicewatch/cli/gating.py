"""Commands that pin baselines and decide releases."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch.cli import options
from slicewatch.cli.outcomes import Exit, for_each_suite
from slicewatch.errors import InputError

_VERDICT_STATUS = {"pass": Exit.DONE, "block": Exit.BLOCK, "hold": Exit.HOLD}

FinishedRun = Annotated[
    str | None, Option("--run", metavar="RUN", help="A finished run, instead of --target.")
]


def pin(
    suite: options.Suite,
    target: options.Target = None,
    run: FinishedRun = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Freeze a run as the baseline that candidates are held against."""
    from slicewatch.cli import screen
    from slicewatch.gate.baselines import weaknesses
    from slicewatch.phrases import printable
    from slicewatch.reports import terminal

    with screen.working(db) as workspace:
        pinned = workspace.pin_baseline(
            suite, target=target, run=run, repeats=repeats, concurrency=concurrency
        )
    for warning in weaknesses(workspace._store, pinned):
        print(f"Warning: {printable(warning)}", file=sys.stderr)
    if as_json:
        screen.print_json(pinned.to_dict())
    else:
        terminal.print_run(screen.console(), pinned)
        terminal.say(screen.console(), f'Pinned {pinned.run} as the baseline of "{pinned.suite}".')


def gate(
    suites: options.Suites,
    target: options.Target = None,
    baseline: Annotated[
        str | None, Option(metavar="B", help="A target or a run. Default: the pinned baseline.")
    ] = None,
    run: FinishedRun = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Decide whether a candidate can ship. Exits 0 to pass, 1 to block and 3 to hold."""
    from slicewatch.cli import screen
    from slicewatch.reports import terminal

    def gate_one(suite: str) -> Exit:
        with screen.working(db) as workspace:
            release = workspace.gate(
                suite,
                target=target,
                baseline=baseline,
                run=run,
                repeats=repeats,
                concurrency=concurrency,
            )
        if as_json:
            screen.print_json(release.to_dict())
        else:
            terminal.print_release(screen.console(), release)
        return Exit.DONE if release.mode == "warn" else _VERDICT_STATUS[release.verdict]

    for_each_suite(suites, gate_one)


def releases(
    release: Annotated[
        str | None, Argument(metavar="RELEASE", help="Show this release in full.")
    ] = None,
    suite: options.OnlySuite = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write the release's cells to a CSV file.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List past releases, newest first, or show one."""
    from slicewatch.cli import screen
    from slicewatch.files import write_file
    from slicewatch.reports import spreadsheets, terminal
    from slicewatch.workspace import Workspace

    if release is None:
        if csv:
            raise InputError("--csv writes one release. Name it.")
        found = Workspace(db).releases(suite)
        if as_json:
            return screen.print_json({"releases": [each.to_dict() for each in found]})
        return terminal.print_releases(screen.console(), found)
    shown = Workspace(db).get_release(release)
    if csv:
        write_file(csv, spreadsheets.cells_csv(shown))
    if as_json:
        return screen.print_json(shown.to_dict())
    return terminal.print_release(screen.console(), shown)
