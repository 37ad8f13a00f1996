"""Commands that make and read runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
from slicewatch.frontends.cli.outcomes import Exit, for_each_suite
from slicewatch.model.errors import InputError

if TYPE_CHECKING:
    from slicewatch.model.release import Release
    from slicewatch.model.run import Run


def run(
    suites: Annotated[
        list[str] | None,
        Argument(metavar="SUITE", help="Suite files, or stored suites' names."),
    ] = None,
    target: options.Target = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    cases: Annotated[
        list[str] | None, Option("--case", metavar="ID", help="Only this case. Can be repeated.")
    ] = None,
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help="Try this prompt in place of the suite's.")
    ] = None,
    resume: Annotated[
        str | None, Option(metavar="RUN", help="Continue a run, pin or gate that ended early.")
    ] = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Run a target over suites and report its scores. It decides nothing; "gate" does."""
    from slicewatch.frontends.cli import screen
    from slicewatch.reports import terminal

    if resume and (suites or target or repeats or cases or prompt):
        raise InputError("--resume keeps the run's suite, target and repeats. Leave them out.")
    if not resume and not (suites and target):
        raise InputError(
            'Name a suite and a target, as in "slicewatch run suite.yaml --target v2".'
        )

    def run_one(name: str) -> Exit:
        with screen.working(db, cluster) as workspace:
            if target:
                result = workspace.run(
                    name,
                    target=target,
                    repeats=repeats,
                    concurrency=concurrency,
                    cases=cases or (),
                    prompt=prompt,
                    max_cost=max_cost,
                    max_calls=max_calls,
                )
            else:
                result = workspace.resume(
                    name, concurrency=concurrency, max_cost=max_cost, max_calls=max_calls
                )
        if resume:
            from slicewatch.gate.jobs import release_of

            if release := release_of(workspace._store, resume):
                return _report_gate(result, release, as_json)
        if as_json:
            screen.print_json(result.to_dict())
        else:
            terminal.print_run(screen.console(), result)
        return Exit.DONE

    for_each_suite([resume] if resume else suites or [], run_one)


def _report_gate(resumed: "Run", release: "Release", as_json: bool) -> Exit:
    """Its JSON is the gate's, and keeps every field of the run's."""
    from slicewatch.frontends.cli import screen
    from slicewatch.reports.terminal_releases import print_release

    if as_json:
        whole = resumed.to_dict() | release.to_dict()
        for cell in whole["cells"]:
            cell["value"] = resumed.value(cell["dimension"], cell["slice"])
        screen.print_json(whole)
    else:
        print_release(screen.console(), release)
    return Exit.of(release)


def runs(
    suite: options.OnlySuite = None, as_json: options.Json = False, db: options.Db = None
) -> None:
    """List runs, newest first."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.reports import terminal

    found = Workspace(db).runs(suite)
    if as_json:
        screen.print_json({"runs": [each.to_dict() for each in found]})
    else:
        terminal.print_runs(screen.console(), found)


def samples(
    run: options.RunId,
    slice_name: Annotated[
        str, Option("--slice", metavar="KEY=VALUE", help="Only this slice's samples.")
    ] = "all",
    outcome: Annotated[
        str | None, Option(metavar="WORD", help="Only passed, failed, error or unscored.")
    ] = None,
    search: Annotated[
        str, Option(metavar="TEXT", help="Only samples whose case, output or error holds this.")
    ] = "",
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write them to a CSV file.")] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List a run's samples."""
    from slicewatch.disk.text import write_file
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.reports import spreadsheets, terminal

    found = list(Workspace(db).samples(run, slice=slice_name, outcome=outcome, text=search))
    if csv:
        write_file(csv, spreadsheets.samples_csv(found))
    if as_json:
        screen.print_json({"run": run, "samples": [sample.to_dict() for sample in found]})
    elif not csv:
        terminal.print_samples(screen.console(), found)


def regressions(
    days: Annotated[int, Option(metavar="N", help="The period, from 1 to 90.")] = 30,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rows to a CSV file.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show how each prompt has scored on each model, and its drift."""
    from slicewatch.disk.text import write_file
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.monitoring.regressions import trends
    from slicewatch.reports import terminal_goldens
    from slicewatch.reports.spreadsheets import trends_csv

    found = trends(Workspace(db)._store, days)
    if csv:
        write_file(csv, trends_csv(found))
    if as_json:
        screen.print_json({"days": days, "rows": [trend.to_dict() for trend in found]})
    else:
        terminal_goldens.print_trends(screen.console(), found)


def cancel(run: options.RunId, db: options.Db = None) -> None:
    """Stop a run that another process has. It can be resumed."""
    from slicewatch.frontends.workspace import Workspace

    Workspace(db).cancel(run)
    print(f"Asked {run} to stop. To continue it: slicewatch run --resume {run}")
