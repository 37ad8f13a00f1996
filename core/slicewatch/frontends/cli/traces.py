"""Commands over production traces."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options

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
    from slicewatch.frontends.cli import screen
    from slicewatch.traces import importer

    with importer.opened(files) as opened, screen.working(db) as workspace:
        stored = workspace._stored(suite).suite
        settings = stored.definition.traces.changed(mapping or (), mask, keep_days)
        found = importer.import_traces(
            workspace._store, stored, opened, settings, workspace._on_progress
        )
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
    from dataclasses import asdict

    from slicewatch.frontends.cli import screen
    from slicewatch.model.trace_settings import TraceSettings
    from slicewatch.traces import new_suite
    from slicewatch.traces.importer import opened

    settings = TraceSettings().changed(mapping or (), mask, keep_days)
    with opened(files) as found, screen.working(db) as workspace:
        started = new_suite.start_suite(
            workspace._store,
            name,
            found,
            settings,
            prompt=prompt,
            size=size,
            days=days,
            on_progress=workspace._on_progress,
        )
    screen.print_lines(asdict(started) if as_json else None, started.lines)


def list_traces(
    suite: options.Suite,
    slice_name: options.Slice = "all",
    days: options.Days = 36_500,
    limit: Annotated[int, Option(metavar="N", min=1, help="The most to show.")] = 50,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List a suite's traces, newest first."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.reports.terminal_production import print_traces
    from slicewatch.traces import traffic

    workspace = Workspace(db)
    store, stored = workspace._store, workspace._find(suite).suite
    ids = list(traffic.recent(store, stored, days, slice_name))
    found = list(traffic.read(store, stored.name, ids[:limit]))
    if as_json:
        return screen.print_json({"total": len(ids), "traces": found})
    print_traces(screen.console(), found)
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
    from dataclasses import asdict

    from slicewatch.frontends.cli import screen
    from slicewatch.traces.inference import infer_tags

    with screen.working(db) as workspace:
        source = workspace._stored(suite)
        found = infer_tags(workspace._store, source, days, near, workspace._on_progress)
    screen.print_lines(asdict(found) if as_json else None, [found.sentence])


def adopt(
    suite: options.Suite,
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="As coverage names it.")],
    tag: Annotated[str, Argument(metavar="KEY=VALUE", help="The slice that it becomes.")],
    db: options.Db = None,
) -> None:
    """Make a candidate slice a slice, by tagging its traces."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.traces import inference

    workspace = Workspace(db)
    tagged = inference.adopt(workspace._store, workspace._find(suite).suite.name, candidate, tag)
    print(f"Tagged {tagged:,} traces.")


def expire(suite: options.Suite, keep_days: KeepDays = None, db: options.Db = None) -> None:
    """Delete the traces that have passed the retention limit."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.errors import InputError
    from slicewatch.traces import importer

    workspace = Workspace(db)
    stored = workspace._find(suite).suite
    days = stored.definition.traces.changed((), None, keep_days).keep_days
    if days is None:
        raise InputError('No limit is set. Give --keep-days, or "keep_days" under "traces".')
    print(f"Deleted {importer.expire(workspace._store, stored.name, days):,} traces.")
