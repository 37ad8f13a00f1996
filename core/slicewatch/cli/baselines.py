"""Commands that pin, list and export baselines."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from slicewatch.cli import options

if TYPE_CHECKING:
    from slicewatch.runs.results import Run
    from slicewatch.workspace import Workspace

Depth = Annotated[int | None, Option(metavar="N", help="Samples a case. Default: 20.")]


def pin(
    suite: options.Suite,
    target: options.Target = None,
    run: options.FinishedRun = None,
    repeats: Depth = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Draw a run deep, and freeze it as the baseline that candidates are held against."""
    from slicewatch.cli import screen

    with screen.working(db, cluster) as workspace:
        pinned = workspace.pin_baseline(
            suite,
            target=target,
            run=run,
            repeats=repeats,
            concurrency=concurrency,
            max_cost=max_cost,
            max_calls=max_calls,
        )
    _print_pinned(workspace, pinned, as_json)


def promote(
    release: options.ReleaseId,
    repeats: Depth = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Pin the candidate of a passed or overridden release."""
    from slicewatch.cli import screen

    with screen.working(db, cluster) as workspace:
        pinned = workspace.promote(
            release,
            repeats=repeats,
            concurrency=concurrency,
            max_cost=max_cost,
            max_calls=max_calls,
        )
    _print_pinned(workspace, pinned, as_json)


def history(suite: options.Suite, as_json: options.Json = False, db: options.Db = None) -> None:
    """List a suite's pins, newest first. "baseline pin --run" goes back to one."""
    from slicewatch.cli import screen
    from slicewatch.gate import baselines
    from slicewatch.reports.terminal_gate import print_pins
    from slicewatch.workspace import Workspace

    workspace = Workspace(db)
    name = workspace._find(suite).suite.name
    pins = baselines.history(workspace._store, name)
    if as_json:
        rows = [
            pin.run.to_dict() | {"pinned_at": pin.pinned_at, "release": pin.release} for pin in pins
        ]
        return screen.print_json({"baselines": rows})
    return print_pins(screen.console(), pins)


def export(
    suite: options.Suite,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write the pinned baseline to one file to commit, for "gate --baseline FILE"."""
    from slicewatch.cli import screen
    from slicewatch.workspace import Workspace

    run = Workspace(db).export_baseline(suite, output)
    if as_json:
        return screen.print_json(run.to_dict() | {"file": str(output)})
    return print(f"Wrote {run.run} to {output}. It holds the cases and answers in plain text.")


def _print_pinned(workspace: "Workspace", pinned: "Run", as_json: bool) -> None:
    from slicewatch.cli import screen
    from slicewatch.gate.baselines import weaknesses
    from slicewatch.phrases import printable
    from slicewatch.reports import terminal

    for warning in weaknesses(workspace._store, pinned):
        print(f"Warning: {printable(warning)}", file=sys.stderr)
    if as_json:
        screen.print_json(pinned.to_dict())
    else:
        terminal.print_run(screen.console(), pinned)
        terminal.say(screen.console(), f'Pinned {pinned.run} as the baseline of "{pinned.suite}".')
