"""What a command prints, and its exit status. Only results go to standard output.

It imports nothing heavy until it is used, so that --help is instant.
"""

import getpass
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NoReturn

import slicewatch
from slicewatch import model, store, suites, targets
from slicewatch.model.errors import InputError, RunStopped, SlicewatchError
from slicewatch.model.phrases import printable

if TYPE_CHECKING:
    from slicewatch.context import Context
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.release import Release
    from slicewatch.model.suite import Suite


class Exit(IntEnum):
    DONE = 0
    BLOCK = 1
    BAD_INPUT = 2
    HOLD = 3
    FAULT = 4
    INTERRUPTED = 130

    @classmethod
    def of(cls, release: "Release") -> "Exit":
        stopped = cls.BLOCK if release.verdict == "block" else cls.HOLD
        return stopped if release.stops else cls.DONE


_GRAVEST_FIRST = [Exit.FAULT, Exit.BAD_INPUT, Exit.BLOCK, Exit.HOLD, Exit.DONE]


def report_error(error: Exception) -> Exit:
    if not isinstance(error, SlicewatchError):
        return _report_fault(error)
    waiting = isinstance(error, RunStopped) and not error.misconfigured
    print(
        f"{'Stopped' if waiting else 'Error'}: {printable(model.messages.explained(error))}",
        file=sys.stderr,
    )
    return Exit.HOLD if waiting else Exit.BAD_INPUT


def for_each_suite(suites: Iterable[str], work: Callable[[str], Exit]) -> NoReturn:
    """One suite's failure stops no other. The gravest status is the command's."""
    statuses = []
    for suite in suites:
        try:
            statuses.append(work(suite))
        except Exception as error:
            statuses.append(report_error(error))
    sys.exit(min(statuses, key=_GRAVEST_FIRST.index))


def _report_fault(error: Exception) -> Exit:
    import traceback

    if os.environ.get("SLICEWATCH_DEBUG"):
        message = "".join(traceback.format_exception(error))
    else:
        message = (
            f"Internal fault: {type(error).__name__}: {error}\n"
            "This is a bug in Slicewatch. SLICEWATCH_DEBUG=1 shows where."
        )
    print(printable(slicewatch.context.without_keys(message)), file=sys.stderr)
    return Exit.FAULT


def context(db: str | None) -> "Context":
    return slicewatch.context.Context.local(db)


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


def ask_before_replacing(loss: str, yes: bool) -> None:
    """As a page does. In a script nobody can answer, so there it takes --yes."""
    if yes:
        return
    if sys.stdin.isatty():
        print(f"{printable(loss)} Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise InputError(f"{loss} Nothing was changed. Add --yes to do it.")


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
            'writes cases and thresholds to it, and "slicewatch suite export" everything as new '
            "files.",
            file=sys.stderr,
        )
