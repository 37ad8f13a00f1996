"""The command that compares targets and prompts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import admin, jobs, reports, store
from slicewatch.disk.files import read_text
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit, for_each_suite
from slicewatch.model.errors import InputError, remedy

if TYPE_CHECKING:
    from slicewatch.model.comparison import Ranking


def compare(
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

    asked = slicewatch.compare.api.ComparisonRequest(
        targets=targets or (),
        prompts=_read(prompts or []),
        judge=judge,
        dimension=dimension,
        repeats=repeats,
        stop_early=stop_early,
        fresh=fresh,
        max_cost=max_cost,
        max_calls=max_calls,
    )

    def compare_one(name: str) -> Exit:
        if only_estimate:
            cost = slicewatch.compare.api.estimate(screen.context(db), name, asked)
            screen.print_lines(vars(cost) if as_json else None, [f"It takes {cost.phrase}."])
            return Exit.DONE
        with screen.working(db, None) as ctx:
            name = (
                name
                if store.comparisons.is_an_id(name)
                else slicewatch.compare.api.compare(ctx, name, asked)
            )
        if (found := slicewatch.compare.api.ranking_of(ctx, name, dimension)) is None:
            job = jobs.lifecycle.latest(ctx, name)
            raise InputError(
                f"{name} has not finished.", remedy("resume", job=job.job) if job else None
            )
        if csv or html:
            cases = slicewatch.compare.api.grid(
                ctx, store.comparisons.get(ctx, name), found.dimension
            ).find(GridFilter())
        if csv:
            admin.api.write_export(
                ctx, csv, slicewatch.compare.api.as_csv(ctx, found, cases), "comparison"
            )
        if html:
            page = slicewatch.compare.api.as_html(ctx, found, cases).encode()
            admin.api.write_export(ctx, html, page, "comparison")
        return report_ranking(found, as_json)

    for_each_suite([suite], compare_one)


def report_ranking(found: "Ranking", as_json: bool) -> Exit:
    if as_json:
        screen.print_json(found.to_dict())
    else:
        reports.terminal_tables.print_ranking(screen.console(), found)
    return Exit.DONE


def _read(files: list[Path]) -> dict[str, str]:
    """Each is named by its file's stem, or by its whole path where two would share that."""
    stems = [file.stem for file in dict.fromkeys(files)]
    return {
        file.stem if stems.count(file.stem) == 1 else str(file): read_text(file).removesuffix("\n")
        for file in files
    }
