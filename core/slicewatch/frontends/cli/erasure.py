"""Commands that take things out of a store."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from slicewatch import erasure
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit

if TYPE_CHECKING:
    from slicewatch.model.erasure import Erasure

Yes = Annotated[bool, Option("--yes", help="Do it. Without this, it only shows what would go.")]
_DOWNLOADS = (
    "Downloads from the dashboard, recorded files and baseline files in git are yours to check."
)


def forget(
    text: Annotated[
        str | None,
        Option("--text", metavar="TEXT", help='In any letter case. "-" reads it from the input.'),
    ] = None,
    trace: Annotated[str | None, Option("--trace", metavar="ID", help="A trace.")] = None,
    case: Annotated[str | None, Option("--case", metavar="SUITE/ID", help="A case.")] = None,
    yes: Yes = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Erase a text, a trace or a case, wherever it went. Verdicts and receipts stay."""
    text = screen.ask_secret("Text") if text == "-" else text
    with screen.working(db) as ctx:
        found = erasure.api.forget(ctx, text=text, trace=trace, case=case, yes=yes)
    _show(found, as_json, f"The store is {ctx.location}. {_DOWNLOADS}")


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
