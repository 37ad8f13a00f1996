"""Commands that make, read and compare runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import admin, compare, jobs, model, monitoring, releases, reports, runs, store
from slicewatch.disk.files import read_text
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.failures import report_improvement
from slicewatch.frontends.cli.judges import report_calibrations
from slicewatch.frontends.cli.screen import Exit, for_each_suite
from slicewatch.model.errors import InputError, remedy

if TYPE_CHECKING:
    from slicewatch.model.comparison import Ranking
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
        str | None, Option(metavar="RUN", help="Continue a run or job that ended early.")
    ] = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Run a target over suites and report its scores. It decides nothing; "gate" does."""
    if resume and (suites or target or repeats or cases or prompt):
        raise InputError("--resume keeps the run's suite, target and repeats. Leave them out.")
    if not resume and not (suites and target):
        raise InputError(
            'Name a suite and a target, as in "slicewatch run suite.yaml --target v2".'
        )

    def run_one(name: str) -> Exit:
        with screen.in_workspace(db, cluster) as workspace:
            result = workspace.run(
                name,
                target=str(target),
                repeats=repeats,
                concurrency=concurrency,
                cases=cases or (),
                prompt=prompt,
                max_cost=max_cost,
                max_calls=max_calls,
            )
        return _report_run(result, as_json)

    def resume_one(name: str) -> Exit:
        with screen.working(db, cluster) as ctx:
            chosen = model.budget.RunOptions(
                concurrency=concurrency, max_cost=max_cost, max_calls=max_calls
            )
            job = jobs.api.resume(ctx, name, chosen)
        if job.spec.kind == "calibrate" and (found := jobs.api.result_of(ctx, job.job)):
            return report_calibrations(found, as_json)
        if job.spec.kind == "improve" and (found := jobs.api.result_of(ctx, job.job)):
            return report_improvement(found, as_json)
        if job.spec.kind == "compare" and (found := compare.api.ranking_of(ctx, job.subject)):
            return report_ranking(found, as_json)
        if not (named := name if name.startswith("run-") else job.run):
            screen.print_lines(
                {"job": job.job, "said": job.said, **job.result} if as_json else None, job.said
            )
            return Exit.DONE
        resumed = runs.api.get(ctx, named)
        if job.release:
            return _report_gate(resumed, releases.reviews.load_release(ctx, job.release), as_json)
        return _report_run(resumed, as_json)

    for_each_suite([resume] if resume else suites or [], resume_one if resume else run_one)


def _report_run(run: "Run", as_json: bool) -> Exit:
    if as_json:
        screen.print_json(run.to_dict())
    else:
        reports.terminal.print_run(run)
    return Exit.DONE


def _report_gate(resumed: "Run", release: "Release", as_json: bool) -> Exit:
    """Its JSON is the gate's, and keeps every field of the run's."""
    if as_json:
        whole = resumed.to_dict() | release.to_dict()
        for cell in whole["cells"]:
            cell["value"] = resumed.value(cell["dimension"], cell["slice"])
        screen.print_json(whole)
    else:
        reports.terminal_releases.print_release(release)
    return Exit.of(release)


def list_runs(
    suite: options.OnlySuite = None, as_json: options.Json = False, db: options.Db = None
) -> None:
    """List runs, newest first."""
    found = slicewatch.Workspace(db).runs(suite)
    if as_json:
        screen.print_json({"runs": [each.to_dict() for each in found]})
    else:
        reports.terminal.print_runs(found)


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
    found = list(
        slicewatch.Workspace(db).samples(run, slice=slice_name, outcome=outcome, text=search)
    )
    if csv:
        dimensions = runs.browse.suite_of(ctx := screen.context(db), run).definition.dimensions
        table = reports.spreadsheets.samples_csv(found, dimensions)
        admin.api.write_export(ctx, csv, table, "samples")
    if as_json:
        screen.print_json({"run": run, "samples": [sample.to_dict() for sample in found]})
    elif not csv:
        reports.terminal.print_samples(found)


def regressions(
    days: Annotated[int, Option(metavar="N", help="The period, from 1 to 90.")] = 30,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rows to a CSV file.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show how each prompt has scored on each model, and its drift."""
    found = monitoring.regressions.trends(ctx := screen.context(db), days)
    if csv:
        admin.api.write_export(ctx, csv, reports.spreadsheets.trends_csv(found), None)
    if as_json:
        screen.print_json({"days": days, "rows": [trend.to_dict() for trend in found]})
    else:
        reports.terminal_tables.print_trends(found)


def cancel(
    run: Annotated[str, Argument(metavar="RUN", help="A run's or a job's id.")],
    db: options.Db = None,
) -> None:
    """Stop a run or job that another process has. It can be resumed."""
    slicewatch.Workspace(db).cancel(run)
    print(f"Asked {run} to stop. To continue it: slicewatch run --resume {run}")


def compare_targets(
    suite: Annotated[
        str, Argument(metavar="SUITE", help="A suite, or an earlier comparison's id to show again.")
    ],
    targets: Annotated[
        list[str] | None,
        Option("--target", "-t", metavar="T", help="A target, or PROVIDER/MODEL. Repeat it."),
    ] = None,
    prompts: Annotated[
        list[Path] | None,
        Option("--prompt", metavar="FILE", help="A prompt to try on each target. Repeat it."),
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="J", help="A judge or PROVIDER/MODEL, to compare each pair.")
    ] = None,
    dimension: Annotated[
        str | None, Option(metavar="D", help="What to rank by. Default: task.")
    ] = None,
    repeats: Annotated[int | None, Option(metavar="N", help="Samples a case. Default: 1.")] = None,
    stop_early: Annotated[
        bool, Option("--stop-early", help="Stop calling an entry once it is clearly beaten.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no stored run.")] = False,
    only_estimate: Annotated[
        bool, Option("--estimate", help="Only say what it would take.")
    ] = False,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row a case as CSV.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write it all as one page.")] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Rank targets and prompts side by side. It decides nothing; "gate" does."""
    from slicewatch.runs.case_grid import GridFilter

    asked = compare.api.ComparisonRequest(
        targets=targets or (),
        prompts=_read(prompts or []),
        judge=judge,
        dimension=dimension,
        stop_early=stop_early,
        fresh=fresh,
        options=model.budget.RunOptions(repeats=repeats, max_cost=max_cost, max_calls=max_calls),
    )
    if only_estimate:
        cost = compare.api.estimate(screen.context(db), suite, asked)
        screen.print_lines(vars(cost) if as_json else None, [f"It takes {cost.phrase}."])
        return
    with screen.working(db) as ctx:
        is_earlier = store.comparisons.is_an_id(suite)
        name = suite if is_earlier else compare.api.compare(ctx, suite, asked)
    if (found := compare.api.ranking_of(ctx, name, dimension)) is None:
        job = jobs.lifecycle.latest(ctx, name)
        raise InputError(
            f"{name} has not finished.", remedy("resume", job=job.job) if job else None
        )
    if csv or html:
        grid = compare.api.grid(ctx, store.comparisons.get(ctx, name), found.dimension)
        cases = grid.find(GridFilter())
    if csv:
        admin.api.write_export(ctx, csv, compare.api.as_csv(ctx, found, cases), "comparison")
    if html:
        page = compare.api.as_html(ctx, found, cases).encode()
        admin.api.write_export(ctx, html, page, "comparison")
    report_ranking(found, as_json)


def report_ranking(found: "Ranking", as_json: bool) -> Exit:
    if as_json:
        screen.print_json(found.to_dict())
    else:
        reports.terminal_tables.print_ranking(found)
    return Exit.DONE


def _read(files: list[Path]) -> dict[str, str]:
    """Each is named by its file's stem, or by its whole path where two would share that."""
    stems = [file.stem for file in dict.fromkeys(files)]
    return {
        file.stem if stems.count(file.stem) == 1 else str(file): read_text(file).removesuffix("\n")
        for file in files
    }
