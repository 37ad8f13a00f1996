"""Commands over a whole store."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
from slicewatch.model.errors import InputError


def backup(
    file: Annotated[Path | None, Argument(metavar="FILE", help="A new file.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", hidden=True)] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Copy the store as it is at one moment, also during a run. Keys are not in it."""
    from slicewatch.frontends.cli import screen
    from slicewatch.store import backups

    if (named := file or output) is None:
        raise InputError('Name the file, as in "slicewatch backup evals.backup".')
    with screen.working(db) as workspace:
        backups.back_up(workspace._needed_store, named, screen.counting(workspace, "copying"))
    screen.print_lines({"file": str(named)} if as_json else None, [f"Wrote {named}."])


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help='What "backup" wrote.')],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Make the store what a backup holds. What it held before is backed up first."""
    from slicewatch.execution.browse import active_runs
    from slicewatch.frontends.cli import screen
    from slicewatch.store import backups

    with screen.working(db) as workspace:
        if running := active_runs(workspace._store):
            raise InputError(
                f'{running[0]} is running. Let it finish, or "slicewatch cancel {running[0]}".'
            )
        kept = backups.restore(workspace._store, file, screen.counting(workspace, "copying"))
    said = f"Restored {file}." + (f" What the store held before is in {kept}." if kept else "")
    screen.print_lines({"kept": kept} if as_json else None, [said])


def copy(
    target: Annotated[str, Argument(metavar="TARGET", help="A new store: a URL or a path.")],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Copy the store into an empty one, such as from SQLite to PostgreSQL."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import backups

    with screen.working(db) as workspace:
        source, new = workspace._needed_store, Workspace(target)._store
        rows = backups.copy(source, new, screen.counting(workspace, "copying"))
    screen.print_lines({"rows": rows} if as_json else None, [f"Copied {rows:,} rows."])


def encrypt(db: options.Db = None) -> None:
    """Encrypt the store with SQLCipher, under the key in SLICEWATCH_DB_KEY."""
    from slicewatch.store import backups, location

    for left in backups.set_encrypted(location.locate(db), True):
        print(f"Warning: {left} stays as it is, and may be plain text.", file=sys.stderr)
    print("The store is encrypted. Every command needs SLICEWATCH_DB_KEY from now on.")


def decrypt(db: options.Db = None) -> None:
    """Turn an encrypted store into a plain one."""
    from slicewatch.store import backups, location

    backups.set_encrypted(location.locate(db), False)
    print("The store is decrypted. Unset SLICEWATCH_DB_KEY.")
