"""Results go to standard output, and everything else to standard error."""

import getpass
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, get_args

from pydantic_core import to_jsonable_python
from rich import progress as bars
from rich.console import Console
from rich.text import Text

from slicewatch.execution.source import SuiteSource
from slicewatch.frontends.cli.outcomes import Exit
from slicewatch.frontends.workspace import Workspace
from slicewatch.model.phrases import count, printable
from slicewatch.model.run import JSON_FORMAT, Progress, RunStep, Step
from slicewatch.store.database import Store
from slicewatch.suites.sources import stored_suite
from slicewatch.targets.cluster import using

_SECONDS_BETWEEN_LOG_LINES = 5


def console() -> Console:
    # A log file has no width to wrap at.
    return Console(highlight=False, width=None if sys.stdout.isatty() else 200)


def print_json(document: dict[str, Any]) -> None:
    print(
        json.dumps(
            {"format": JSON_FORMAT, **document}, allow_nan=False, default=to_jsonable_python
        ),
        flush=True,
    )


def print_lines(document: dict[str, Any] | None, lines: Iterable[str]) -> None:
    """The document if there is one, and else the lines."""
    if document is not None:
        return print_json(document)
    return print("\n".join(map(printable, lines)))


def ask_secret(label: str) -> str:
    """Never an argument, which would show in the shell's history and the process list."""
    return getpass.getpass(f"{label}: ") if sys.stdin.isatty() else sys.stdin.readline()


@contextmanager
def working(db: str | None, cluster: str | None = None) -> Iterator[Workspace]:
    """A workspace that shows progress. What a Python target prints stays out of the results."""
    display = _ProgressDisplay()
    try:
        with redirect_stdout(sys.stderr), display.bars, using(cluster):
            yield Workspace(db, on_progress=display.show)
    except KeyboardInterrupt:
        advice = f" To continue: slicewatch run --resume {display.run}" if display.run else ""
        print(f"Interrupted.{advice}", file=sys.stderr)
        sys.exit(Exit.INTERRUPTED)


def counting(workspace: Workspace, step: Step) -> Callable[[int, int], None]:
    def advance(done: int, total: int) -> None:
        if workspace._on_progress:
            workspace._on_progress(Progress.of_task(step, "the store", done, total))

    return advance


@contextmanager
def editing(suite: str, db: str | None) -> Iterator[tuple[Store, SuiteSource]]:
    """The stored suite, brought up to its file. Says so if the edit parts the two."""
    from slicewatch.suites.history import file_left_behind

    workspace = Workspace(db)
    named = workspace._find(suite)
    store = workspace._store
    named.save(store)
    followed = file_left_behind(store, named.suite.name) is None
    yield store, stored_suite(store, named.suite.name)
    if followed and (file := file_left_behind(store, named.suite.name)):
        print(
            f'Note: this changed the stored suite, not {file}. "slicewatch suite export" writes '
            "it as files.",
            file=sys.stderr,
        )


class _ProgressDisplay:
    """A bar in a terminal, and a line every few seconds in a log."""

    def __init__(self) -> None:
        screen = Console(file=sys.stderr)
        self.bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[errors]}", style="yellow"),
            bars.TimeRemainingColumn(),
            console=screen,
            transient=True,
            refresh_per_second=4,
            disable=not screen.is_terminal,
        )
        self._task = self.bars.add_task("Reading", total=None, errors="")
        self._step: tuple[str, str] | None = None
        self._logged_at = 0.0
        self._named: str | None = None
        self._replaying = False
        self._notes = {""}
        #: The run that Ctrl-C would leave to be resumed.
        self.run: str | None = None

    def show(self, progress: Progress) -> None:
        label = printable(f"{progress.step.capitalize()} {progress.target} ({progress.run})")
        label = label.removesuffix(" ()")
        errors = count(progress.errors, "error") if progress.errors else ""
        if progress.note not in self._notes:
            self._notes.add(progress.note)
            self.bars.console.print(Text(printable(progress.note)), soft_wrap=True)
        if self._step != (progress.run, progress.step):
            self._step = (progress.run, progress.step)
            self.bars.reset(self._task, total=progress.total, description=label)
        self.bars.update(self._task, completed=progress.done, errors=errors)
        due = time.monotonic() - self._logged_at > _SECONDS_BETWEEN_LOG_LINES
        if self.bars.disable and (due or self._named != progress.run):
            self._logged_at = time.monotonic()
            print(
                f"{label}: {progress.done:,}/{progress.total:,} {errors}".strip(), file=sys.stderr
            )
        self._named = progress.run
        self._replaying |= progress.step == "replaying"  # the candidate's run resumes its replay
        if progress.step in get_args(RunStep) and not self._replaying:
            self.run = progress.run
