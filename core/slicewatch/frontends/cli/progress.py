"""Progress as a bar in a terminal, and as a line every few seconds in a log."""

import sys
import time

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from slicewatch.model.phrases import count, printable
from slicewatch.model.run import Progress

_SECONDS_BETWEEN_LOG_LINES = 5


class ProgressDisplay:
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
        self._notes = {""}
        #: What Ctrl-C would leave to be resumed.
        self.job = ""

    def show(self, progress: Progress) -> None:
        label = printable(f"{progress.step.capitalize()} {progress.target} ({progress.run})")
        label = label.removesuffix(" ()")
        errors = count(progress.errors, "error") if progress.errors else ""
        for note in (progress.note, progress.trouble):
            if note not in self._notes:
                self._notes.add(note)
                self.bars.console.print(Text(printable(note)), soft_wrap=True)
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
        self.job = progress.job
