"""Commands that decide releases and show them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import model, reports
from slicewatch.disk.files import write_file
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit, for_each_suite
from slicewatch.model.errors import InputError, SlicewatchError

Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a pull request comment.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write the report, as one HTML file.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML, a test a cell.")]


def gate(
    suites: options.Suites,
    target: options.Target = None,
    baseline: Annotated[
        str | None,
        Option(metavar="B", help="A target, a run or a baseline file. Default: the pinned one."),
    ] = None,
    run: options.FinishedRun = None,
    layer: options.Layer = "full",
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    cluster: options.Cluster = None,
    reuse: Annotated[
        bool | None,
        Option(
            help="Take over a model's answers from an earlier gate. Default: if it has weights."
        ),
    ] = None,
    max_traces: Annotated[
        int | None,
        Option(metavar="N", help="Replay a sample this large. Default: gate.max_traces."),
    ] = None,
    markdown: Markdown = None,
    junit: Junit = None,
    html: Html = None,
    override: Annotated[
        str | None, Option(metavar="REASON", help="Exit 0 on a stop, and record why. Needs --name.")
    ] = None,
    name: options.Name = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Decide whether a candidate can ship. Exits 0 to pass, 1 to block and 3 to hold."""
    from slicewatch.frontends.cli.report_files import ReportFiles

    ctx = screen.context(db)
    if override is not None:
        slicewatch.gate.api.check_signature(ctx, name, override)
    files = ReportFiles(markdown, junit, html)
    # Written first, so that a bad path costs no call and a crash leaves no older verdict standing.
    open_suites = dict.fromkeys(suites, "The gate did not finish. See its log.")
    files.write(open_suites)

    def gate_one(suite: str) -> Exit:
        try:
            with screen.in_workspace(db, cluster) as workspace:
                release = workspace.gate(
                    suite,
                    target=target,
                    baseline=baseline,
                    run=run,
                    layer=layer,
                    repeats=repeats,
                    concurrency=concurrency,
                    max_cost=max_cost,
                    max_calls=max_calls,
                    reuse=reuse,
                    max_traces=max_traces,
                )
            if override and release.verdict != "pass":
                release = workspace.override(str(release.release), name=name, reason=override)
            files.add(ctx, release)
            open_suites.pop(suite, None)
        except SlicewatchError as error:
            open_suites[suite] = model.messages.explained(error)
            raise
        finally:
            files.write(open_suites)
        if as_json:
            screen.print_json(release.to_dict())
        else:
            reports.terminal_releases.print_release(screen.console(), release)
        return Exit.of(release)

    for_each_suite(suites, gate_one)


def estimate(
    suites: options.Suites,
    target: Annotated[str, Option("--target", "-t", metavar="T", help="The target to price.")],
    repeats: options.Repeats = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Say what smoke, a full gate, a pin and a replay would cost. It makes no call."""

    def estimate_one(suite: str) -> Exit:
        ctx = screen.context(db)
        name, found = ctx.name_of(suite), slicewatch.gate.api.estimate(ctx, suite, target, repeats)
        if as_json:
            screen.print_json({"suite": name, "target": target, **found})
        else:
            reports.terminal.say(screen.console(), f"{name} on {target}", "bold")
            for work, cost in found.items():
                reports.terminal.say(screen.console(), f"  {work.replace('_', ' ')}: {cost.phrase}")
        return Exit.DONE

    for_each_suite(suites, estimate_one)


def releases(
    release: Annotated[
        str | None, Argument(metavar="RELEASE", help="Show this release in full.")
    ] = None,
    suite: options.OnlySuite = None,
    branch: Annotated[str | None, Option(metavar="NAME", help="Only this branch's.")] = None,
    commit: options.Commit = "",
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write the release's cells to a CSV file.")
    ] = None,
    markdown: Markdown = None,
    junit: Junit = None,
    html: Html = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List past releases, newest first, or show one."""
    from slicewatch.frontends.cli.report_files import ReportFiles

    if release is None:
        if csv or markdown or junit or html:
            raise InputError("A report file holds one release. Name it.")
        found = slicewatch.Workspace(db).releases(suite, branch=branch, commit=commit)
        if as_json:
            return screen.print_json({"releases": [each.to_dict() for each in found]})
        return reports.terminal_releases.print_releases(screen.console(), found)
    ctx = screen.context(db)
    shown = slicewatch.releases.reviews.load_release(ctx, release)
    if csv:
        write_file(csv, reports.spreadsheets.cells_csv(shown))
    files = ReportFiles(markdown, junit, html)
    files.add(ctx, shown)
    files.write()
    if as_json:
        return screen.print_json(shown.to_dict())
    return reports.terminal_releases.print_release(screen.console(), shown)
