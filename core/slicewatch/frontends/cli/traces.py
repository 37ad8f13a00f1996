"""Commands over production traces."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch import jobs, reports, store, suites, traces
from slicewatch.frontends.cli import options, screen
from slicewatch.model.errors import InputError

Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="Tables, OTLP, Langfuse, LiteLLM or chat logs; also as .gz."),
]
OfSuite = Annotated[str, Option("--suite", metavar="SUITE", help="The suite that they belong to.")]
Mapping = Annotated[
    list[str] | None,
    Option(
        "--map", metavar="FIELD=NAME", help="Take a variable, a column or tag:KEY from a field."
    ),
]
Mask = Annotated[
    bool | None, Option(help="Hide e-mail addresses, phone and card numbers. Default: traces.mask.")
]
KeepDays = Annotated[
    int | None, Option(metavar="N", help="Delete older traces. Default: traces.keep_days.")
]


def import_traces(
    files: Files,
    suite: OfSuite,
    mapping: Mapping = None,
    mask: Mask = None,
    keep_days: KeepDays = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Import traces. Those that are already here are left as they are."""
    with screen.working(db) as ctx:
        usual = suites.api.find(ctx, suite).definition.traces
        job = traces.api.import_files(
            ctx, suite, files, usual.changed(mapping or (), mask, keep_days)
        )
    found = jobs.api.result_of(ctx, job)
    screen.print_lines(found.to_dict() if as_json else None, found.lines)


def start_suite(
    name: Annotated[str, Argument(metavar="NAME", help="A new suite, or one without cases.")],
    files: Files,
    prompt: Annotated[str | None, Option(metavar="TEXT", help="Default: the input alone.")] = None,
    size: Annotated[int, Option(metavar="N", help="Cases to draw.")] = 200,
    days: options.Days = 30,
    mapping: Mapping = None,
    mask: Mask = None,
    keep_days: KeepDays = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Start a suite from a stratified sample of recent traces."""
    from slicewatch.model.definition import TraceSettings

    settings = TraceSettings.parse({}).changed(mapping or (), mask, keep_days)
    with screen.working(db) as ctx:
        job = traces.api.start_suite(
            ctx, name, files, settings, prompt=prompt, size=size, days=days
        )
    started = jobs.api.result_of(ctx, job)
    screen.print_lines(asdict(started) if as_json else None, started.lines)


def list_traces(
    suite: options.Suite,
    slice_name: options.Slice = "all",
    days: options.Days = 36_500,
    search: Annotated[str, Option(metavar="TEXT", help="In its id, input or output.")] = "",
    limit: Annotated[int, Option(metavar="N", min=1, help="The most to show.")] = 50,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List a suite's traces, newest first."""
    ctx = screen.context(db)
    stored = suites.api.find(ctx, suite)
    ids = list(traces.traffic.recent(ctx, stored, days, slice_name, search))
    found = list(traces.traffic.read(ctx, stored.name, ids[:limit]))
    if as_json:
        return screen.print_json({"total": len(ids), "traces": found})
    reports.terminal_tables.print_traces(screen.console(), found)
    return print(f"{len(found):,} of {len(ids):,}")


def infer(
    suite: options.Suite,
    days: options.Days = 90,
    near: Annotated[
        float, Option(metavar="COSINE", help="How like a case a trace must be.")
    ] = 0.65,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Give untagged traces the tags of their nearest golden cases, and group the rest."""
    with screen.working(db) as ctx:
        found = jobs.api.result_of(ctx, traces.api.infer_tags(ctx, suite, days, near))
    screen.print_lines(asdict(found) if as_json else None, [found.sentence])


def adopt(
    suite: options.Suite,
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="As coverage names it.")],
    tag: Annotated[str, Argument(metavar="KEY=VALUE", help="The slice that it becomes.")],
    db: options.Db = None,
) -> None:
    """Make a candidate slice a slice, by tagging its traces."""
    ctx = screen.context(db)
    tagged = traces.inference.adopt(ctx, suites.api.find(ctx, suite).name, candidate, tag)
    print(f"Tagged {tagged:,} traces.")


def expire(suite: options.Suite, keep_days: KeepDays = None, db: options.Db = None) -> None:
    """Delete the traces that have passed the retention limit."""
    ctx = screen.context(db)
    stored = suites.api.find(ctx, suite)
    days = stored.definition.traces.changed((), None, keep_days).keep_days
    if days is None:
        raise InputError('No limit is set. Give --keep-days, or "keep_days" under "traces".')
    print(f"Deleted {traces.importer.expire(ctx, stored.name, days):,} traces.")
    if copies := store.traces.count_outlived(ctx, stored.name):
        print(
            f"Copies of {copies:,} stay in replay runs, as the evidence of their releases. "
            '"slicewatch prune --keep-days N" drops them from runs older than N days.'
        )
