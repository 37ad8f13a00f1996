"""Commands on a stored suite's cases."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import admin, reports, suites
from slicewatch.disk.files import read_bytes
from slicewatch.frontends.cli import options, screen
from slicewatch.model import limits
from slicewatch.model.phrases import count, one_line

CaseId = Annotated[str, Argument(metavar="CASE", help="A case's id.")]
CaseIds = Annotated[list[str], Argument(metavar="CASE", help="Cases' ids.")]


def list_cases(suite: options.Suite, as_json: options.Json = False, db: options.Db = None) -> None:
    """List cases with their last outcome, the bucket mix, and slices too small to gate."""

    ctx = screen.context(db)
    found = suites.api.find(ctx, suite)
    statuses = suites.status.statuses(ctx, found)
    mix, sizes = suites.status.bucket_mix(found), suites.status.slice_sizes(found)
    if not as_json:
        return reports.terminal_tables.print_cases(screen.console(), found, statuses, mix, sizes)
    return screen.print_json(
        {
            "cases": [case.written() | {"status": statuses[case.id].word} for case in found.cases],
            "archived": [case.written() for case in found.archived],
            "buckets": list(map(asdict, mix)),
            "slices": [asdict(size) | {"too_small": size.too_small} for size in sizes],
        }
    )


def import_cases(
    suite: options.Suite,
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, TSV, JSON, JSON Lines or xlsx; also promptfoo's.")
    ],
    mapping: options.Mapping = None,
    encoding: options.Encoding = None,
    replace: Annotated[
        bool, Option("--replace", help="A row takes the whole place of its case, archived or not.")
    ] = False,
    only_new: Annotated[bool, Option("--only-new", help="Change no case that is there.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Add a table's cases to a stored suite. A known case takes the cells that are filled."""
    with screen.editing(suite, db) as (ctx, stored):
        table = suites.case_import.read_cases(
            stored, str(file), read_bytes(file, limits.TABLE_BYTES), encoding
        )
        planned = suites.case_import.plan_import(
            stored,
            table,
            options.pairs(mapping),
            "keep" if only_new else "replace" if replace else "merge",
        )
        if not dry_run:
            suites.api.import_planned(ctx, planned)
    counts = {"added": planned.added, "changed": planned.changed, "unchanged": planned.unchanged}
    if as_json:
        return screen.print_json(
            {
                "suite": planned.suite,
                **counts,
                "left_out": planned.left_out,
                "changes": planned.changes,
            }
        )
    words = ", ".join(f"{number:,} {word}" for word, number in counts.items())
    said = f"Would be: {words}." if dry_run else f"{words}."
    changes = [
        f"  {each.case}, {each.column}: {one_line(each.before, 40)} → {one_line(each.after, 40)}"
        for each in planned.changes * dry_run
    ]
    return screen.print_lines(None, [said, *changes, *(f"Left out: {e}" for e in planned.left_out)])


def undo(suite: options.Suite, db: options.Db = None) -> None:
    """Take back the last edit or import of cases."""
    with screen.editing(suite, db) as (ctx, stored):
        suites.editing.undo(ctx, stored.name)
    print("Undone.")


def export_cases(
    suite: options.Suite,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Its ending gives the format.")
    ],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write a suite's cases as a table."""
    found = suites.api.find(ctx := screen.context(db), suite)
    admin.api.write_export(ctx, output, suites.export.export_cases(found, str(output)), "cases")
    if as_json:
        return screen.print_json({"suite": found.name, "cases": len(found.cases)})
    return print(f"Wrote {count(len(found.cases), 'case')} to {output}.")


def write_back(
    suite: options.Suite,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    db: options.Db = None,
) -> None:
    """Write edited cases into the suite's own table, whose order and other columns stay."""
    ctx = screen.context(db)
    act = suites.history.plan_write_back if dry_run else suites.history.write_back
    done = act(ctx, suites.api.stored(ctx, suite).name)
    print(f"{done.file}: {'would have ' * dry_run}{done.phrase}.")


def save(
    suite: options.Suite,
    cells: Annotated[list[str], Argument(metavar="COLUMN=VALUE", help="As in a case table.")],
    db: options.Db = None,
) -> None:
    """Add a case, or with the id of one that is there, change those of its columns."""
    with screen.editing(suite, db) as (ctx, stored):
        print(f"Saved {suites.api.change_case(ctx, stored, options.pairs(cells)).id}.")


def duplicate(suite: options.Suite, case: CaseId, db: options.Db = None) -> None:
    """Copy a case under a new id."""
    with screen.editing(suite, db) as (ctx, stored):
        print(f"Saved {suites.api.duplicate_case(ctx, stored.name, case)}.")


def archive(
    suite: options.Suite,
    cases: CaseIds,
    undo: Annotated[bool, Option("--undo", help="Bring them back.")] = False,
    db: options.Db = None,
) -> None:
    """Take cases out of runs without deleting them."""
    with screen.editing(suite, db) as (ctx, stored):
        (suites.editing.restore_cases if undo else suites.editing.archive_cases)(
            ctx, stored.name, cases
        )
    print("Restored." if undo else "Archived.")


def tag(
    suite: options.Suite,
    tag: Annotated[str, Argument(metavar="KEY=VALUE", help='"KEY=" removes the tag.')],
    cases: CaseIds,
    db: options.Db = None,
) -> None:
    """Set one tag on several cases."""
    with screen.editing(suite, db) as (ctx, stored):
        suites.editing.tag_cases(ctx, stored.name, cases, tag)
    print("Tagged.")


def accept(
    run: options.RunId,
    case: CaseId,
    repeat: Annotated[int, Option(metavar="N", help="Which of its answers.")] = 0,
    db: options.Db = None,
) -> None:
    """Make a run's answer the case's expected one."""
    with screen.editing(slicewatch.Workspace(db).get_run(run).suite, db) as (ctx, _):
        print(f"Saved {suites.editing.accept_output(ctx, run, case, repeat).id}.")
