"""Commands over incidents."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch import reports, store, suites, traces
from slicewatch.disk.files import read_text
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit

TraceId = Annotated[str | None, Option(metavar="ID", help="The trace that showed it.")]
Expected = Annotated[str, Option(metavar="TEXT", help="What the answer should have been.")]


def add(
    suite: options.Suite,
    title: Annotated[str, Argument(metavar="TITLE", help="What went wrong, in a line.")],
    slice_name: options.Slice = "all",
    trace: TraceId = None,
    postmortem: Annotated[Path | None, Option(metavar="FILE", help="A text file.")] = None,
    expected: Expected = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Record an incident. It is overdue after 48 hours without a case."""
    ctx = screen.context(db)
    text = read_text(postmortem) if postmortem else ""
    new = traces.api.record_incident(
        ctx, suite, title, slice_name, postmortem=text, trace=trace, expected=expected
    )
    every = traces.incidents.of_suite(ctx, suites.api.find(ctx, suite))
    (found,) = (each for each in every if each.incident == new)
    said = f"Recorded. To make it a case: slicewatch incidents case {new}"
    screen.print_lines(asdict(found) if as_json else None, [said])


def case(
    incident: Annotated[str, Argument(metavar="INCIDENT", help="Its id.")],
    trace: TraceId = None,
    expected: Expected = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Turn an incident's trace into a case in the replay bucket."""
    suite = store.traces.get_incident(screen.context(db), incident).suite
    with screen.editing(suite, db) as (ctx, _):
        found = traces.incidents.make_case(ctx, incident, trace, expected)
    screen.print_lines(asdict(found) if as_json else None, [f"Added the case {found.case}."])


def edit(
    incident: Annotated[str, Argument(metavar="INCIDENT", help="Its id.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="What went wrong.")] = None,
    slice_name: Annotated[str | None, Option("--slice", metavar="KEY=VALUE")] = None,
    trace: TraceId = None,
    postmortem: Annotated[Path | None, Option(metavar="FILE", help="A text file.")] = None,
    expected: Annotated[str | None, Option(metavar="TEXT", help="The right answer.")] = None,
    delete: Annotated[bool, Option("--delete", help="Remove it. Its case stays.")] = False,
    db: options.Db = None,
) -> None:
    """Change or delete an incident."""
    ctx, text = screen.context(db), read_text(postmortem) if postmortem else None
    if delete:
        store.traces.remove_incident(ctx, incident)
    else:
        given = {"title": title, "slice_name": slice_name, "trace": trace, "expected": expected}
        traces.incidents.change(ctx, incident, postmortem=text, **given)
    print("Deleted." if delete else "Saved.")


def list_incidents(
    suite: options.Suite, as_json: options.Json = False, db: options.Db = None
) -> None:
    """List a suite's incidents. Exits 1 if one is overdue."""
    ctx = screen.context(db)
    found = traces.incidents.of_suite(ctx, suites.api.find(ctx, suite))
    if as_json:
        screen.print_json({"incidents": found})
    else:
        reports.terminal_tables.print_incidents(screen.console(), found)
    sys.exit(Exit.BLOCK if any(each.state == "overdue" for each in found) else Exit.DONE)
