"""Commands over a whole store, and those that take things out of it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from slicewatch import admin, erasure, store
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit

if TYPE_CHECKING:
    from slicewatch.model.erasure import Erasure

Yes = Annotated[bool, Option("--yes", help="Do it. Without this, it only shows what would go.")]
_DOWNLOADS = (
    "Downloads from the dashboard, recorded files and baseline files in git are yours to check."
)


def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="A new file.")],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Copy the store as it is at one moment, also during a run. Keys are not in it."""
    with screen.working(db) as ctx:
        admin.api.back_up(ctx, file)
    screen.print_lines({"file": str(file)} if as_json else None, [f"Wrote {file}."])


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help='What "backup" wrote.')],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Make the store what a backup holds. What it held before is backed up first."""
    with screen.working(db) as ctx:
        kept = admin.api.restore(ctx, file)
    said = f"Restored {file}." + (
        f" What the store held before is in {kept}."
        if kept
        else " This store is new, so forget again whatever was forgotten since the backup."
    )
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


def forget(
    text: Annotated[
        str | None,
        Option("--text", metavar="TEXT", help='In any letter case. "-" reads it from the input.'),
    ] = None,
    trace: Annotated[str | None, Option("--trace", metavar="ID", help="A trace.")] = None,
    case: Annotated[str | None, Option("--case", metavar="SUITE/ID", help="A case.")] = None,
    allow: Annotated[
        bool, Option("--allow", help="Let a forgotten text in again. Nothing comes back.")
    ] = False,
    yes: Yes = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Erase a text, a trace or a case, and keep it out. Exits 3 if its bytes stay on the disk."""
    text = screen.ask_secret("Text") if text == "-" else text
    if allow:
        erasure.api.allow_again(screen.context(db), text or "")
        return print("The text may be stored again.")
    with screen.working(db) as ctx:
        found = erasure.api.forget(ctx, text=text, trace=trace, case=case, yes=yes)
    return _show(found, as_json, f"The store is {ctx.location}. {_DOWNLOADS}")


def prune(
    keep_days: Annotated[
        int, Option(metavar="N", help="Runs of the last N days stay whole.", show_default=False)
    ],
    yes: Yes = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Drop old answers. Scores, verdicts, charts and baselines stay."""
    with screen.working(db) as ctx:
        found = erasure.api.prune(ctx, keep_days, yes=yes)
    _show(found, as_json)


def delete(
    kind: Annotated[str, Argument(metavar="KIND", help="run, suite, audit or comparison.")],
    name: Annotated[str, Argument(metavar="NAME", help="Its name or id.")],
    yes: Yes = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Remove a run, a suite, an audit set or a comparison, and name what depends on it."""
    with screen.working(db) as ctx:
        found = erasure.api.delete(ctx, kind, name, yes=yes)
    _show(found, as_json)
    if found.is_refused and yes:
        sys.exit(Exit.BAD_INPUT)


def _show(found: "Erasure", as_json: bool, *more: str) -> None:
    lines = [*erasure.text.lines(found), *more]
    lines += ["Nothing was changed. Add --yes to do it."] * bool(found.goes and not found.done)
    screen.print_lines(vars(found) if as_json else None, lines)
    if found.lingers:
        sys.exit(Exit.HOLD)
