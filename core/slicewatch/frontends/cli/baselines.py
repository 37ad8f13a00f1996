"""Commands that pin, list and export baselines."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import baselines, gate, releases, reports, suites, team
from slicewatch.frontends.cli import options, screen
from slicewatch.model.phrases import count, printable

if TYPE_CHECKING:
    from slicewatch.model.run import Run

Depth = Annotated[
    int | None, Option(metavar="N", help='Samples a case. Default: 20; under "auto", 8 or 16.')
]

_IN_PLAIN_TEXT = "It holds the cases and answers in plain text."


def pin(
    suite: options.Suite,
    target: options.Target = None,
    run: options.FinishedRun = None,
    repeats: Depth = None,
    reuse: Annotated[
        bool | None,
        Option(help="Take over the last pin's answers. Default: if the suite was edited."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Export it to this file too.")
    ] = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Draw a run deep, and freeze it as the baseline that candidates are held against."""
    with screen.in_workspace(db, cluster) as workspace:
        pinned = workspace.pin_baseline(
            suite,
            target=target,
            run=run,
            reuse=reuse,
            repeats=repeats,
            concurrency=concurrency,
            max_cost=max_cost,
            max_calls=max_calls,
        )
        if output:
            workspace.export_baseline(suite, output)
    _print_pinned(db, pinned, as_json)
    if output and not as_json:
        print(f"Wrote it to {output}. {_IN_PLAIN_TEXT}")


def publish(
    suite: options.Suite,
    url: Annotated[
        str, Argument(metavar="URL", help="It takes a write token in SLICEWATCH_TOKEN.")
    ],
    db: options.Db = None,
) -> None:
    """Make the pinned baseline that of the team's server, with its judges' trust."""
    if team.api.publish_baseline(screen.context(db), team.server.Server(url), suite):
        print(f"It is pinned there. CI takes it with --baseline {url}")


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
    with screen.in_workspace(db, cluster) as workspace:
        pinned = workspace.promote(
            release,
            repeats=repeats,
            concurrency=concurrency,
            max_cost=max_cost,
            max_calls=max_calls,
        )
    _print_pinned(db, pinned, as_json)


def accept(
    suite: options.Suite,
    name: options.Name = "",
    reason: Annotated[str, Option(metavar="TEXT", help="Why the edits are right.")] = "",
    baseline: Annotated[
        str | None,
        Option(metavar="B", help="A baseline file to rewrite, or a run. Default: the pinned one."),
    ] = None,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="T", help="Only for a judge that borrows its model."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the edits.")] = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show the suite's edits since the pin, and accept them so that they hold no release."""
    from typer import confirm

    ctx = screen.context(db)
    pending = baselines.api.open_edits(ctx, suite, baseline, target)
    edits, accepts = pending.edits, bool(pending.edits) and not dry_run
    if not as_json:
        reports.terminal_releases.print_edits(edits)
    if caveat := releases.text.edits_caveat(edits):
        print(caveat, file=sys.stderr)
    if accepts:
        gate.api.check_signature(ctx, name, reason)
        if sys.stdin.isatty() and sys.stdout.isatty() and not as_json:
            confirm(f"Accept {count(len(edits), 'edit')}?", abort=True)
        edits = pending.accept(name, reason)
    if as_json:
        screen.print_json({"accepted": accepts, "edits": edits})
    elif accepts:
        commit = f" Commit {baseline}." if baseline and Path(baseline).is_file() else ""
        print(printable(f"Accepted {count(len(edits), 'edit')}.{commit} Now gate again."))


def history(suite: options.Suite, as_json: options.Json = False, db: options.Db = None) -> None:
    """List a suite's pins, newest first. "baseline pin --run" goes back to one."""
    ctx = screen.context(db)
    name = suites.api.find(ctx, suite).name
    pins = baselines.pins.history(ctx, name)
    if as_json:
        rows = [
            pin.run.to_dict() | {"pinned_at": pin.pinned_at, "release": pin.release} for pin in pins
        ]
        return screen.print_json({"baselines": rows})
    return reports.terminal_releases.print_pins(pins)


def export(
    suite: options.Suite,
    output: options.Output,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write the pinned baseline to one file to commit, for "gate --baseline FILE"."""
    run = slicewatch.Workspace(db).export_baseline(suite, output)
    if as_json:
        return screen.print_json(run.to_dict() | {"file": str(output)})
    return print(f"Wrote {run.run} to {output}. {_IN_PLAIN_TEXT}")


def _print_pinned(db: str | None, pinned: "Run", as_json: bool) -> None:
    for warning in baselines.pins.weaknesses(screen.context(db), pinned):
        print(f"Warning: {printable(warning)}", file=sys.stderr)
    if as_json:
        screen.print_json(pinned.to_dict())
    else:
        reports.terminal.print_run(pinned)
        reports.terminal.say(f'Pinned {pinned.run} as the baseline of "{pinned.suite}".')
