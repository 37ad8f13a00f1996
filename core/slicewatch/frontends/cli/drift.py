"""Commands that find drift, explain it, and bring the golden set back in line."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from slicewatch import admin, gate, monitoring, reports, suites, traces
from slicewatch.disk.files import read_bytes, write_file
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit
from slicewatch.model import limits
from slicewatch.model.errors import InputError

_SERIES_OF_A_KIND = 5


def coverage(
    suite: options.Suite,
    days: options.Days = 90,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Hold each slice's share of traffic against the golden set. Exits 1 if a backfill is due."""
    ctx = screen.context(db)
    found = traces.traffic.coverage(ctx, suites.api.stored(ctx, suite), days)
    candidates = traces.inference.candidate_slices(ctx, found.suite, found.traces, days)
    if as_json:
        screen.print_json(found.to_dict() | {"candidate_slices": candidates})
    else:
        reports.terminal_tables.print_coverage(screen.console(), found, candidates)
    sys.exit(Exit.BLOCK if found.due else Exit.DONE)


def restratify(
    suite: options.Suite,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the proposal, to review.")
    ] = None,
    reviewed: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Add the cases of a reviewed proposal.")
    ] = None,
    accept: Annotated[bool, Option("--accept", help="Add the proposal as it is.")] = False,
    expect_outputs: Annotated[
        bool, Option("--expect-outputs", help="Where nothing is expected, take what was answered.")
    ] = False,
    size: Annotated[
        int | None, Option(metavar="N", help="Default: what is due, or up to 50.")
    ] = None,
    slice_name: options.Slice = "all",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Propose a diverse sample of traces as new cases. Adding them records the date."""
    from slicewatch.model.suite import Suite

    with screen.editing(suite, db) as (ctx, stored):
        if reviewed:
            content = read_bytes(reviewed, limits.TABLE_BYTES)
            table = suites.case_import.read_cases(stored, str(reviewed), content)
            cases = list(suites.case_import.plan_import(stored, table, {}).cases)
        else:
            proposal = traces.backfill.propose(ctx, stored, size, slice_name)
            cases = [e.with_output_expected() if expect_outputs else e.case for e in proposal]
        if not cases:
            raise InputError("No recent trace is new to the golden set. Import traces first.")
        if output:
            proposed = Suite(stored.definition, tuple(cases))
            admin.api.write_export(
                ctx, output, suites.export.export_cases(proposed, output.name), "cases"
            )
        added = accept or reviewed is not None
        if added and (lacking := traces.backfill.without_expected(stored, cases)):
            raise InputError(
                f"{len(lacking):,} of the cases have no expected answer. Write them to a file "
                "with -o, fill those in and add it with --from; or give --expect-outputs."
            )
        if added:
            traces.backfill.accept(ctx, stored.name, cases)
    step = f"Review {output}, then add it with --from." if output else "-o FILE writes them."
    lines = (
        [f"Added {len(cases):,} cases."]
        if added
        else [
            *(f"{case.id}  {case.label}" for case in cases if not output),
            f"Proposed {len(cases):,} cases. {step}",
        ]
    )
    document = {"added": len(cases) * added, "cases": [case.written() for case in cases]}
    screen.print_lines(document if as_json else None, lines)


def drift(
    suite: options.Suite,
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="quality, coverage, judge or production.")
    ] = None,
    days: options.Days = 30,
    dimension: Annotated[str | None, Option(metavar="D", help="Only this dimension.")] = None,
    tag: Annotated[str | None, Option(metavar="KEY", help="Only this tag's slices.")] = None,
    branch: Annotated[
        str | None, Option(metavar="NAME", help='Default: the main line. ":all" is every branch.')
    ] = None,
    commit: options.Commit = "",
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write every point.")] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show the four kinds of drift, worst first."""
    from slicewatch.model.run import EVERY_BRANCH, MAIN_LINE, GitFilter
    from slicewatch.monitoring.drift import KINDS

    ctx = screen.context(db)
    stored = suites.api.stored(ctx, suite)
    kinds = [kind] if kind else KINDS
    at = GitFilter(branch or (EVERY_BRANCH if commit else MAIN_LINE), commit)
    groups = [
        monitoring.drift.series(ctx, stored, each, days, dimension, tag, at) for each in kinds
    ]
    every = [each for group in groups for each in group]
    lights = monitoring.overview.standing(ctx, stored.name, at).lights
    if csv:
        write_file(csv, reports.spreadsheets.series_csv(every))
    if as_json:
        return screen.print_json({"suite": stored.name, "lights": lights, "series": every})
    worst = [each for group in groups for each in group[:_SERIES_OF_A_KIND]]
    return reports.terminal_tables.print_drift(screen.console(), lights, every if kind else worst)


def explain(
    release: options.ReleaseId,
    estimate: Annotated[bool, Option("--estimate", help="Only say what it would cost.")] = False,
    repeats: Annotated[int | None, Option(metavar="N", help="Samples a case. Default: 8.")] = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Measure how much of a release's drop each input that moved has caused."""
    with screen.in_workspace(db) as workspace:
        explainer = gate.api.explainer(workspace._context, release, repeats)
        cost, notes = explainer.cost, explainer.crossing.notes
        if not estimate:
            print(f"Explaining takes {cost.phrase}.")
            found = workspace.explain(
                release, repeats=repeats, max_cost=max_cost, max_calls=max_calls
            )
    if estimate:
        document = {"release": release, "estimate": cost, "notes": notes}
        screen.print_lines(document if as_json else None, [f"It takes {cost.phrase}.", *notes])
    elif as_json:
        screen.print_json(found.to_dict())
    else:
        reports.terminal_tables.print_explanation(screen.console(), found)
