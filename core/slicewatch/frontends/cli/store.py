"""Commands over a whole store."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch import admin, store
from slicewatch.frontends.cli import options, screen
from slicewatch.model.errors import InputError


def backup(
    file: Annotated[Path | None, Argument(metavar="FILE", help="A new file.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", hidden=True)] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Copy the store as it is at one moment, also during a run. Keys are not in it."""
    if (named := file or output) is None:
        raise InputError('Name the file, as in "slicewatch backup evals.backup".')
    with screen.working(db) as ctx:
        admin.api.back_up(ctx, named)
    screen.print_lines({"file": str(named)} if as_json else None, [f"Wrote {named}."])


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help='What "backup" wrote.')],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Make the store what a backup holds. What it held before is backed up first."""
    with screen.working(db) as ctx:
        kept = admin.api.restore(ctx, file)
    said = f"Restored {file}." + (f" What the store held before is in {kept}." if kept else "")
    screen.print_lines({"kept": kept} if as_json else None, [said])


def copy(
    target: Annotated[str, Argument(metavar="TARGET", help="A new store: a URL or a path.")],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Copy the store into an empty one, such as from SQLite to PostgreSQL."""
    with screen.working(db) as ctx:
        rows = admin.api.copy(ctx, target)
    screen.print_lines({"rows": rows} if as_json else None, [f"Copied {rows:,} rows."])


def encrypt(db: options.Db = None) -> None:
    """Encrypt the store with SQLCipher, under the key in SLICEWATCH_DB_KEY."""
    for left in store.backups.set_encrypted(screen.context(db), True):
        print(f"Warning: {left} stays as it is, and may be plain text.", file=sys.stderr)
    print("The store is encrypted. Every command needs SLICEWATCH_DB_KEY from now on.")


def decrypt(db: options.Db = None) -> None:
    """Turn an encrypted store into a plain one."""
    store.backups.set_encrypted(screen.context(db), False)
    print("The store is decrypted. Unset SLICEWATCH_DB_KEY.")
