"""Results go to standard output, and everything else to standard error.

It imports nothing heavy until it is used, so that --help is instant.
"""

import getpass
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import slicewatch
from slicewatch import store, suites, targets
from slicewatch.frontends.cli.outcomes import Exit
from slicewatch.model.phrases import printable

if TYPE_CHECKING:
    from rich.console import Console

    from slicewatch.context import Context
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.suite import Suite


def context(db: str | None) -> "Context":
    return slicewatch.context.Context.local(db)


def console() -> "Console":
    from rich.console import Console

    # A log file has no width to wrap at.
    return Console(highlight=False, width=None if sys.stdout.isatty() else 200)


def print_json(document: dict[str, Any]) -> None:
    from pydantic_core import to_jsonable_python

    from slicewatch.model.run import JSON_FORMAT

    whole = {"format": JSON_FORMAT, **document}
    print(json.dumps(whole, allow_nan=False, default=to_jsonable_python), flush=True)


def print_lines(document: dict[str, Any] | None, lines: Iterable[str]) -> None:
    """The document if there is one, and else the lines."""
    if document is not None:
        return print_json(document)
    return print("\n".join(map(printable, lines)))


def ask_secret(label: str) -> str:
    """Never an argument, which would show in the shell's history and the process list."""
    return getpass.getpass(f"{label}: ") if sys.stdin.isatty() else sys.stdin.readline()


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Also for child processes and C libraries, which write to the descriptor itself."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def in_workspace(db: str | None, cluster: str | None = None) -> Iterator["Workspace"]:
    """It shows progress. What a Python target prints stays out of the results."""
    from slicewatch.frontends.cli.progress import ProgressDisplay

    display = ProgressDisplay()
    try:
        with _printing_to_stderr(), display.bars, targets.cluster.using(cluster):
            yield slicewatch.Workspace(db, on_progress=display.show)
    except KeyboardInterrupt:
        advice = f" To continue: slicewatch run --resume {display.job}" if display.job else ""
        print(f"Interrupted.{advice}", file=sys.stderr)
        sys.exit(Exit.INTERRUPTED)


@contextmanager
def working(db: str | None, cluster: str | None = None) -> Iterator["Context"]:
    with in_workspace(db, cluster) as workspace:
        yield workspace._context


@contextmanager
def editing(suite: str, db: str | None) -> Iterator[tuple["Context", "Suite"]]:
    """The stored suite, brought up to its file. Says so if the edit parts the two."""
    ctx = context(db)
    name = suites.api.stored(ctx, suite).name
    followed = suites.history.file_left_behind(ctx, name) is None
    yield ctx, store.suites.current(ctx, name)
    if followed and (file := suites.history.file_left_behind(ctx, name)):
        print(
            f'Note: this changed the stored suite, not {file}. "slicewatch cases write-back" '
            'writes cases to it, and "slicewatch suite export" everything as new files.',
            file=sys.stderr,
        )
