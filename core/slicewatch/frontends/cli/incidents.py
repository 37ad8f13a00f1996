"""Commands over incidents."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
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
    from slicewatch.disk.text import read_text
    from slicewatch.frontends.cli import screen
    from slicewatch.traces import incidents

    text = read_text(postmortem) if postmortem else ""
    with screen.editing(suite, db) as (store, source):
        found = incidents.record(
            store, source.suite, title, slice_name, postmortem=text, trace=trace, expected=expected
        )
    said = f"Recorded. To make it a case: slicewatch incidents case {found.incident}"
    screen.print_lines(asdict(found) if as_json else None, [said])


def case(
    incident: Annotated[str, Argument(metavar="INCIDENT", help="Its id.")],
    trace: TraceId = None,
    expected: Expected = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Turn an incident's trace into a case in the replay bucket."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import incidents as stored
    from slicewatch.traces import incidents

    with screen.editing(stored.get(Workspace(db)._store, incident).suite, db) as (store, _):
        found = incidents.make_case(store, incident, trace, expected)
    screen.print_lines(asdict(found) if as_json else None, [f"Added the case {found.case}."])


def list_incidents(
    suite: options.Suite, as_json: options.Json = False, db: options.Db = None
) -> None:
    """List a suite's incidents. Exits 1 if one is overdue."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.reports.terminal_production import print_incidents
    from slicewatch.traces import incidents

    workspace = Workspace(db)
    found = incidents.of_suite(workspace._store, workspace._find(suite).suite)
    if as_json:
        screen.print_json({"incidents": found})
    else:
        print_incidents(screen.console(), found)
    sys.exit(Exit.BLOCK if any(each.state == "overdue" for each in found) else Exit.DONE)
