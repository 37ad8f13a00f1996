"""Commands on a stored suite's cases."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
from slicewatch.model.errors import InputError

CaseId = Annotated[str, Argument(metavar="CASE", help="A case's id.")]
CaseIds = Annotated[list[str], Argument(metavar="CASE", help="Cases' ids.")]


def list_cases(suite: options.Suite, as_json: options.Json = False, db: options.Db = None) -> None:
    """List cases with their last outcome, the bucket mix, and slices too small to gate."""
    from dataclasses import asdict

    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.reports import terminal_goldens
    from slicewatch.suites import balance, status

    workspace = Workspace(db)
    found = workspace._find(suite).suite
    statuses = status.statuses(workspace._store, found)
    mix, sizes = balance.bucket_mix(found), balance.slice_sizes(found)
    if not as_json:
        return terminal_goldens.print_cases(screen.console(), found, statuses, mix, sizes)
    return screen.print_json(
        {
            "cases": [case.document() | {"status": statuses[case.id].word} for case in found.cases],
            "archived": [case.document() for case in found.archived],
            "buckets": list(map(asdict, mix)),
            "slices": [asdict(size) | {"too_small": size.too_small} for size in sizes],
        }
    )


def import_cases(
    suite: options.Suite,
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, TSV, JSON, JSON Lines or xlsx; also promptfoo's.")
    ],
    mapping: Annotated[
        list[str] | None,
        Option("--map", metavar="OLD=NEW", help='Rename a column; "OLD=" leaves it out.'),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Add a table's cases to a stored suite. A case with a known id replaces that one."""
    from slicewatch.disk.text import read_bytes
    from slicewatch.frontends.cli import screen
    from slicewatch.model import limits
    from slicewatch.suites.case_import import plan_import, read_cases

    with screen.editing(suite, db) as (store, source):
        table = read_cases(source.suite, str(file), read_bytes(file, limits.TABLE_BYTES))
        planned = plan_import(source.suite, table, _pairs(mapping))
        if not dry_run:
            planned.carry_out(store)
    counts = {"added": planned.added, "changed": planned.changed, "unchanged": planned.unchanged}
    if as_json:
        return screen.print_json({"suite": planned.suite, **counts, "left_out": planned.left_out})
    words = ", ".join(f"{number:,} {word}" for word, number in counts.items())
    said = f"Would be: {words}." if dry_run else f"{words}."
    return screen.print_lines(None, [said, *(f"Left out: {each}" for each in planned.left_out)])


def export_cases(
    suite: options.Suite,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Its ending gives the format.")
    ],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write a suite's cases as a table."""
    from slicewatch.disk.text import write_file
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.phrases import count
    from slicewatch.suites import export

    found = Workspace(db)._find(suite).suite
    write_file(output, export.export_cases(found, str(output)))
    if as_json:
        return screen.print_json({"suite": found.name, "cases": len(found.cases)})
    return print(f"Wrote {count(len(found.cases), 'case')} to {output}.")


def save(
    suite: options.Suite,
    cells: Annotated[list[str], Argument(metavar="COLUMN=VALUE", help="As in a case table.")],
    db: options.Db = None,
) -> None:
    """Add a case, or with the id of one that is there, change those of its columns."""
    from slicewatch.frontends.cli import screen
    from slicewatch.suites.case_table import case_vocabulary, cells_of
    from slicewatch.suites.editing import save_case

    with screen.editing(suite, db) as (store, source):
        name = case_vocabulary(source.suite.definition).name
        given = {name(column): cell for column, cell in _pairs(cells).items()}
        old = source.suite.by_id.get(given.get("id", ""))
        case = save_case(store, source.suite.name, (cells_of(old) if old else {}) | given, old)
    print(f"Saved {case.id}.")


def duplicate(suite: options.Suite, case: CaseId, db: options.Db = None) -> None:
    """Copy a case under a new id."""
    from slicewatch.frontends.cli import screen
    from slicewatch.suites.editing import duplicate_case

    with screen.editing(suite, db) as (store, source):
        print(f"Saved {duplicate_case(store, source.suite.name, case).id}.")


def archive(
    suite: options.Suite,
    cases: CaseIds,
    undo: Annotated[bool, Option("--undo", help="Bring them back.")] = False,
    db: options.Db = None,
) -> None:
    """Take cases out of runs without deleting them."""
    from slicewatch.frontends.cli import screen
    from slicewatch.suites import editing

    with screen.editing(suite, db) as (store, source):
        (editing.restore_cases if undo else editing.archive_cases)(store, source.suite.name, cases)
    print("Restored." if undo else "Archived.")


def tag(
    suite: options.Suite,
    tag: Annotated[str, Argument(metavar="KEY=VALUE", help='"KEY=" removes the tag.')],
    cases: CaseIds,
    db: options.Db = None,
) -> None:
    """Set one tag on several cases."""
    from slicewatch.frontends.cli import screen
    from slicewatch.suites.editing import tag_cases

    with screen.editing(suite, db) as (store, source):
        tag_cases(store, source.suite.name, cases, tag)
    print("Tagged.")


def accept(
    run: options.RunId,
    case: CaseId,
    repeat: Annotated[int, Option(metavar="N", help="Which of its answers.")] = 0,
    db: options.Db = None,
) -> None:
    """Make a run's answer the case's expected one."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.suites.editing import accept_output

    with screen.editing(Workspace(db).get_run(run).suite, db) as (store, _):
        print(f"Saved {accept_output(store, run, case, repeat).id}.")


def _pairs(written: list[str] | None) -> dict[str, str]:
    for pair in written or []:
        if "=" not in pair:
            raise InputError(f'"{pair}" has no "=". Write it as NAME=VALUE.')
    return dict(pair.split("=", 1) for pair in written or [])
